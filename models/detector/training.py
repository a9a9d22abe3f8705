"""The training loop: a budget of time or steps, early stopping and checkpoints."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

import numpy as np
import torch

from ...analysis import progress
from ...analysis.errors import PhytoscopeError
from ...analysis.progress import log
from .checkpoints import Checkpoint
from .crops import STEP_PIXELS, CropSampler
from .health_loss import HealthLoss
from .learner import Learner, Weights, section
from .scenes import Scene
from .settings import Settings
from .validation import Validation, validate

CHECKPOINT_SECONDS = 30.0
# Validations without progress before the rate is cut, and before training stops.
_SLOW_AFTER = 3
_STOP_AFTER = 6


@dataclass
class Course:
    """How far training has come."""

    step: int = 0
    seconds: float = 0.0
    slowdown: float = 1.0
    best_merit: float = -1.0
    stale: int = 0
    losses: list[float] = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)


@dataclass
class Trainer:
    """Steps a learner through crops, and keeps the averaged weights that validate best."""

    learner: Learner
    sampler: CropSampler
    validation_scenes: list[Scene]
    health_loss: HealthLoss
    settings: Settings
    seed: int
    course: Course = field(default_factory=Course)
    best: Weights = field(default_factory=dict)

    def run(self, seconds: float, steps: int | None, job: str) -> Validation:
        """Train, leave the best weights in the network, and return their validation.

        `steps` replaces the limit of `seconds`. `job` describes the settings, for the checkpoint.
        """
        checkpoint = Checkpoint(self._ingredients(job))
        if saved := checkpoint.load():
            tensors, state = saved
            self.learner.restore(tensors)
            self.best = section(tensors, "best")
            self.course = Course(**state)
            log.info(f"Resuming an interrupted run from step {self.course.step}.")
        course = self.course
        interval = self._validation_interval()
        saved_at = time.monotonic()
        started = saved_at - course.seconds
        reserve = 0.0  # what the closing validations will take
        while course.stale < _STOP_AFTER:
            done = course.step / steps if steps else (course.seconds + reserve) / max(seconds, 1e-9)
            progress.report(done)
            if done >= 1 and course.step:
                break
            self._step()
            if course.step % interval == 0:
                before = time.monotonic()
                self._check()
                reserve = 2 * (time.monotonic() - before)
            course.seconds = time.monotonic() - started
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                best = {f"best/{name}": weight for name, weight in self.best.items()}
                checkpoint.save(self.learner.state() | best, asdict(course))
                saved_at = time.monotonic()
        if course.step % interval:
            self._check()
        self.learner.load(self.best)
        result = validate(self.learner.network, self.validation_scenes, self.settings)
        checkpoint.remove()
        return result

    def _step(self) -> None:
        course = self.course
        # Seeding each step makes a resumed run the same as an unbroken one.
        rng = np.random.default_rng([self.seed, course.step])
        torch.manual_seed(int(rng.integers(2**31)))
        self.learner.prepare(course.step, course.slowdown)
        crops = [self.sampler.draw(rng) for _ in range(self.sampler.batch)]
        loss = self.learner.network.loss(crops, self.health_loss)
        if not math.isfinite(loss.item()):
            raise PhytoscopeError("Training diverged. Check ANNOTATIONS, or try another SEED.")
        self.learner.learn(loss, course.step)
        course.losses.append(loss.item())
        course.step += 1

    def _check(self) -> None:
        course = self.course
        with self.learner.averaged():
            result = validate(self.learner.network, self.validation_scenes, self.settings)
        loss = float(np.mean(course.losses))
        course.losses.clear()
        course.history.append(
            {"step": course.step, "seconds": course.seconds, "loss": loss} | result.figures
        )
        log.info(f"Step {course.step}: loss {loss:.3f}, validation F1 {result.figures['f1']:.3f}")
        # Within the noise of a small validation set, the longer-trained weights are the better bet.
        if result.merit > course.best_merit - 0.005:
            self.best = {name: weight.clone() for name, weight in self.learner.average.items()}
        course.stale = 0 if result.merit > course.best_merit else course.stale + 1
        course.best_merit = max(course.best_merit, result.merit)
        if course.stale == _SLOW_AFTER:
            course.slowdown *= 0.3

    def _validation_interval(self) -> int:
        """Steps between validations, so that they take about a twentieth of the time."""
        pixels = sum(scene.background.size for scene in self.validation_scenes)
        return max(100, 50 * round(6 * pixels / STEP_PIXELS / 50))

    def _ingredients(self, job: str) -> Iterator[bytes]:
        yield job.encode()
        yield from (weight.cpu().numpy().tobytes() for weight in self.learner.live.values())
        for scene in self.sampler.scenes + self.validation_scenes:
            arrays = [scene.pixels, scene.background, scene.boxes, scene.health, *scene.outlines]
            yield from (array.tobytes() for array in arrays)
