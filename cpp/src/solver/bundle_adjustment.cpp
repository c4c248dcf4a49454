#include <Eigen/Cholesky>
#include <Eigen/Geometry>
#include <cmath>

#include "solver/projection.h"
#include "wildsplat/error.h"

namespace wildsplat {
namespace {

using namespace solver;
using Eigen::Matrix;
using Eigen::Matrix3d;
using Eigen::MatrixXd;
using Eigen::Vector3d;
using Eigen::Vector4d;
using Eigen::VectorXd;

// A camera's step: turn (3), shift (3), log zoom, and a zero that makes the blocks vectorise.
constexpr int kStride = 8, kZoom = 6;
// The squared errors, in sigmas, that have half the weight.
constexpr double kPixelScale2 = 4, kFocalScale2 = 9;
constexpr double kWorstError2 = 1e6;
// How far the loss may flatten along an error, as a share. Any further, and steps overshoot.
constexpr double kMinCurve = 0.6;
constexpr double kMinDamping = 1e-10, kMaxDamping = 1e6;

// Three orthonormal directions in which a unit 4-vector can move.
Matrix<double, 4, 3> tangents(const Vector4d& p) {
  Matrix<double, 4, 3> basis;
  basis << p[3], -p[2], p[1], p[2], p[3], -p[0], -p[1], p[0], p[3], -p[0], -p[1], -p[2];
  return basis;
}

double cauchy_cost(double error2, double scale2) { return scale2 * std::log(1 + error2 / scale2); }
double cauchy_weight(double error2, double scale2) { return 1 / (1 + error2 / scale2); }

double zoom_error(const Camera& camera, const CameraPrior& prior) {
  return prior.fixed ? 0 : std::log(camera.fx / prior.focal) / prior.focal_sigma;
}

// The camera turns about the world's origin and backs away from it as it zooms in. The points lie
// around the origin, so this straightens the long valleys of the cost.
Camera stepped(Camera camera, const Matrix<double, kStride, 1>& step) {
  const Eigen::Quaterniond turn(1, step[0] / 2, step[1] / 2, step[2] / 2);
  Rotation::Map(camera.rotation.data()) = turn.normalized() * Rotation(rotation_of(camera));
  const double zoom = std::exp(step[kZoom]);
  Vector3d::Map(camera.translation.data()) += step.segment<3>(3);
  camera.translation[2] *= zoom;
  camera.fx *= zoom;
  camera.fy *= zoom;
  return camera;
}

class Problem {
 public:
  Problem(const Bundle& start, const Observations& seen, const std::vector<CameraPrior>& priors)
      : seen_(seen),
        priors_(priors),
        tracks_(rows_by_point(seen, start)),
        couplings_(seen.points.size()),
        point_blocks_(tracks_.size()) {
    std::vector<int> lens_slots(priors.size(), -1);
    for (size_t camera = 0; camera < priors.size(); ++camera) {
      if (priors[camera].fixed) continue;
      int& lens = lens_slots[priors[camera].lens];
      if (lens < 0) lens = unknowns_++;
      for (int k = 0; k <= kZoom; ++k) {
        slots_.push_back({int(kStride * camera) + k, k == kZoom ? lens : unknowns_++});
      }
    }
  }

  double cost(const Bundle& bundle) const {
    double sum = 0;
    for (int64_t row = 0; row < seen_.points.size(); ++row) {
      const Vector4d point = point_at(bundle.points, seen_.points[row]);
      const double error2 = squared_error(bundle.cameras, point, seen_, row);
      sum += cauchy_cost(std::min(error2, kWorstError2), kPixelScale2);
    }
    for (size_t camera = 0; camera < priors_.size(); ++camera) {
      const double error = zoom_error(bundle.cameras[camera], priors_[camera]);
      sum += cauchy_cost(error * error, kFocalScale2);
    }
    return sum;
  }

  Bundle step(const Bundle& bundle, double damping) {
    const int size = kStride * int(priors_.size());
    reduced_.setZero(size, size);
    gradient_.setZero(size);
    diagonal_.setZero(size);
    for (size_t track = 0; track < tracks_.size(); ++track) eliminate(bundle, track, damping);
    for (size_t camera = 0; camera < priors_.size(); ++camera) {
      const CameraPrior& prior = priors_[camera];
      const size_t at = kStride * camera + kZoom;
      const double error = zoom_error(bundle.cameras[camera], prior);
      const double weight = cauchy_weight(error * error, kFocalScale2);
      reduced_(at, at) += weight / (prior.focal_sigma * prior.focal_sigma);
      gradient_[at] += weight * error / prior.focal_sigma;
    }
    return moved(bundle, camera_steps(damping));
  }

 private:
  struct Slot {
    int parameter, unknown;
  };
  struct PointBlock {
    Matrix3d inverse;
    Vector3d gradient;
  };

  // Adds one point's observations to the cameras' equations, with the point itself solved out.
  void eliminate(const Bundle& bundle, size_t track, double damping) {
    const auto [first, last] = tracks_[track];
    const Vector4d point = point_at(bundle.points, seen_.points[first]);
    const Matrix<double, 4, 3> basis = tangents(point);
    Matrix3d hessian = Matrix3d::Zero();
    Vector3d gradient = Vector3d::Zero();
    for (int64_t row = first; row < last; ++row) {
      const Camera& camera = bundle.cameras[seen_.cameras[row]];
      const Vector3d local = in_camera(camera, point);
      couplings_[row].setZero();
      if (!(local.z() > 0)) continue;
      Eigen::Vector2d error = residual(camera, local, seen_, row);
      const double error2 = error.squaredNorm(), weight = cauchy_weight(error2, kPixelScale2);
      const double root_weight = std::sqrt(weight);
      Matrix<double, 2, 3> by_local;
      by_local << camera.fx, 0, -camera.fx * local.x() / local.z(), 0, camera.fy,
          -camera.fy * local.y() / local.z();
      by_local *= root_weight / (seen_.sigmas[row] * local.z());
      // Triggs's correction: the loss curves less along the error than across it. Without it, steps
      // fall short.
      const double root_curve = std::sqrt(std::max(2 * weight - 1, kMinCurve));
      by_local -= (1 - root_curve) / (error2 + 1e-30) * error * (error.transpose() * by_local);
      error *= root_weight / root_curve;
      const Matrix<double, 2, 3> by_point =
          by_local * (rotation_of(camera) * basis.topRows<3>() +
                      translation_of(camera) * basis.bottomRows<1>());
      hessian += by_point.transpose() * by_point;
      gradient += by_point.transpose() * error;
      if (priors_[seen_.cameras[row]].fixed) continue;

      const Vector3d turned = local - translation_of(camera) * point.w();
      Matrix<double, kStride, 2> by_camera;
      for (int axis = 0; axis < 2; ++axis) {
        const Vector3d slope = by_local.row(axis);
        by_camera.col(axis) << turned.cross(slope), slope * point.w(), -slope.z() * turned.z(), 0;
      }
      const int at = kStride * seen_.cameras[row];
      reduced_.block<kStride, kStride>(at, at) += by_camera.lazyProduct(by_camera.transpose());
      diagonal_.segment<kStride>(at) += by_camera.rowwise().squaredNorm();
      gradient_.segment<kStride>(at) += by_camera * error;
      couplings_[row] = by_camera.lazyProduct(by_point);
    }
    hessian.diagonal().array() += (damping + 1e-9) * hessian.trace() / 3 + 1e-9;
    const PointBlock& block = point_blocks_[track] = {hessian.inverse(), gradient};
    for (int64_t row = first; row < last; ++row) {
      if (priors_[seen_.cameras[row]].fixed) continue;
      const Matrix<double, kStride, 3> scaled = couplings_[row].lazyProduct(block.inverse);
      const int at = kStride * seen_.cameras[row];
      gradient_.segment<kStride>(at) -= scaled * gradient;
      for (int64_t other = first; other < last; ++other) {
        const int beside = kStride * seen_.cameras[other];
        if (beside > at) continue;  // only the lower triangle is read
        reduced_.block<kStride, kStride>(at, beside) -=
            scaled.lazyProduct(couplings_[other].transpose());
      }
    }
  }

  // Damping alone holds the world's frame and scale still.
  VectorXd camera_steps(double damping) {
    reduced_.diagonal() += damping * diagonal_ + VectorXd::Constant(diagonal_.size(), 1e-9);
    MatrixXd system = MatrixXd::Zero(unknowns_, unknowns_);
    VectorXd right = VectorXd::Zero(unknowns_);
    for (const Slot& a : slots_) {
      right[a.unknown] -= gradient_[a.parameter];
      for (const Slot& b : slots_) {
        system(b.unknown, a.unknown) +=
            reduced_(std::max(a.parameter, b.parameter), std::min(a.parameter, b.parameter));
      }
    }
    VectorXd steps = VectorXd::Zero(gradient_.size());
    const Eigen::LLT<MatrixXd> factors(system);
    if (factors.info() != Eigen::Success) return steps;
    const VectorXd solution = factors.solve(right);
    for (const Slot& slot : slots_) steps[slot.parameter] = solution[slot.unknown];
    return steps;
  }

  Bundle moved(const Bundle& bundle, const VectorXd& steps) const {
    Bundle next{bundle.cameras, bundle.points.clone()};
    for (size_t camera = 0; camera < priors_.size(); ++camera) {
      next.cameras[camera] =
          stepped(bundle.cameras[camera], steps.segment<kStride>(kStride * camera));
    }
    for (size_t track = 0; track < tracks_.size(); ++track) {
      const auto [first, last] = tracks_[track];
      Vector3d gradient = point_blocks_[track].gradient;
      for (int64_t row = first; row < last; ++row) {
        gradient +=
            couplings_[row].transpose() * steps.segment<kStride>(kStride * seen_.cameras[row]);
      }
      auto point = Vector4d::Map(next.points.data() + 4 * int64_t{seen_.points[first]});
      point = (point - tangents(point) * (point_blocks_[track].inverse * gradient)).normalized();
    }
    return next;
  }

  const Observations& seen_;
  const std::vector<CameraPrior>& priors_;
  const std::vector<Rows> tracks_;
  std::vector<Slot> slots_;
  int unknowns_ = 0;
  std::vector<Matrix<double, kStride, 3>> couplings_;  // of each observation's camera and point
  std::vector<PointBlock> point_blocks_;
  MatrixXd reduced_;
  VectorXd gradient_, diagonal_;
};

}  // namespace

Adjustment adjust_bundle(const Bundle& start, const Observations& observations,
                         const std::vector<CameraPrior>& priors, int max_iterations,
                         double tolerance, const std::function<void()>& each_step) {
  const auto usable = [&](const CameraPrior& prior) {
    return prior.lens >= 0 && size_t(prior.lens) < priors.size() && prior.focal > 0 &&
           prior.focal_sigma > 0;
  };
  if (priors.size() != start.cameras.size() || !std::ranges::all_of(priors, usable)) {
    throw Error(
        "Give each camera one prior, with a positive focal length and sigma, and a lens below the "
        "number of cameras.");
  }
  Problem problem(start, observations, priors);
  Adjustment best{start, problem.cost(start)};
  double damping = 1e-5;
  for (int iteration = 0; iteration < max_iterations && damping < kMaxDamping; ++iteration) {
    if (each_step) each_step();
    Bundle next = problem.step(best.bundle, damping);
    const double cost = problem.cost(next), gain = best.cost - cost;
    if (gain > 0) best = {std::move(next), cost};
    if (std::abs(gain) < tolerance) break;
    damping = gain > 0 ? std::max(damping / 5, kMinDamping) : damping * 10;
  }
  return best;
}

}  // namespace wildsplat
