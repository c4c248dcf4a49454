"""Running a network's learned layers in fewer bits, and measuring what that costs."""
