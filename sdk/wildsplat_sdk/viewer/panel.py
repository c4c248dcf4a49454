"""The page's controls. Names go only into widgets that show plain text, never into Markdown."""

import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import viser

from wildsplat_sdk import splat_files
from wildsplat_sdk.errors import WildSplatError
from wildsplat_sdk.scene import SUFFIXES, Scene
from wildsplat_sdk.viewer.looks import Looks, as_text
from wildsplat_sdk.viewer.stage import Stage


class Panel:
    def __init__(
        self, gui: viser.GuiApi, stage: Stage, looks: Looks, name: str, views: Sequence[str]
    ) -> None:
        self._stage, self._looks, self._name = stage, looks, as_text(name)
        self._lock = threading.RLock()  # viser calls back on several threads, and from setters
        restylable = looks.scene.restylable
        gui.set_panel_label(self._name)

        with gui.add_folder("View"):
            labels = [f"{number}. {as_text(view)}" for number, view in enumerate(views, 1)]
            self._view = gui.add_dropdown("Viewpoint", labels)
            self._view.on_update(self._go)
            cameras = gui.add_checkbox("Cameras", stage.show_cameras, visible=stage.show_cameras)
            cameras.on_update(self._show_cameras)

        with gui.add_folder("Look"):
            gui.add_upload_button(
                "Add a reference photo" if restylable else "Looks need a .wildsplat file",
                disabled=not restylable,
            ).on_upload(self._upload)
            names = looks.names
            self._from = gui.add_dropdown(
                "From", names, initial_value=names[-2:][0], visible=restylable
            )
            self._to = gui.add_dropdown("To", names, initial_value=names[-1], visible=restylable)
            self._blend = gui.add_slider("Blend", 0.0, 1.0, 0.01, 1.0, visible=restylable)
            for control in (self._from, self._to, self._blend):
                control.on_update(lambda _: self._recolour())

        with gui.add_folder("Save"):
            self._format = gui.add_dropdown(
                "Format", SUFFIXES if restylable else splat_files.SUFFIXES
            )
            gui.add_button("Download").on_click(self._download)

        self._shown = (names[0], names[0], 1.0)
        self._recolour()

    def _choice(self) -> tuple[str, str, float]:
        return self._from.value, self._to.value, float(self._blend.value)

    def _go(self, event: viser.GuiEvent) -> None:
        if event.client:
            self._stage.go_to(event.client, self._view.options.index(self._view.value))

    def _show_cameras(self, event: viser.GuiEvent) -> None:
        self._stage.show_cameras = event.target.value
        self._stage.refresh_cameras()

    def _recolour(self) -> None:
        """Calls that queue up during a drag all find its latest value, so only one does work."""
        with self._lock:
            if (choice := self._choice()) != self._shown:
                self._stage.recolour(self._looks.between(*choice))
                self._shown = choice

    def _upload(self, event: viser.GuiEvent) -> None:
        file = event.target.value
        with _working(event, f"Restyling with {file.name}"), self._lock:
            name, previous = self._looks.add(file.name, file.content), self._to.value
            self._from.options = self._to.options = self._looks.names
            # mypy misses the setter that viser's controls inherit.
            self._from.value, self._to.value = previous, name  # type: ignore[misc]
            self._blend.value = 1.0  # type: ignore[misc]

    def _download(self, event: viser.GuiEvent) -> None:
        name = Path(self._name).stem + self._format.value
        with _working(event, f"Saving {name}") as client:
            content = _saved(self._looks.between(*self._choice()), self._format.value)
            client.send_file_download(name, content, save_immediately=True)


def _saved(scene: Scene, suffix: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        scene.save(path := Path(folder, f"scene{suffix}"))
        return path.read_bytes()


@contextmanager
def _working(event: viser.GuiEvent, title: str) -> Iterator[viser.ClientHandle]:
    """Shows the visitor that work is going on, and then its error, if it has one."""
    assert event.client, "only a visitor can press a button"
    notice = event.client.add_notification(title, "", loading=True, with_close_button=False)
    try:
        yield event.client
    except WildSplatError as error:
        event.client.add_notification(f"{title} failed", str(error), color="red")
    finally:
        notice.remove()
