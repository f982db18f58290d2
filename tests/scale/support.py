import subprocess
from contextlib import contextmanager

from tests.support import COMMAND, draw, wait_until

# Workers have another working directory, so the step finds its files beside itself.
STEPS = """
import os, pathlib, time
HERE = pathlib.Path(__file__).parent
def hold(image):
    if len(image) == 7:
        (HERE / "reached").write_text(str(os.getpid()))
        while (HERE / "hold").exists():
            time.sleep(0.02)
    return image
"""


def add_holding_step(photos, tmp_path):
    """The options of a run that stays at one image for as long as `held` wants."""
    draw(photos / "cat/odd.jpg", size=(7, 7))
    (tmp_path / "steps.py").write_text(STEPS)
    return ["--preprocess", f"{tmp_path}/steps.py:hold"]


@contextmanager
def held(tmp_path, *arguments):
    """Gives the running command, and the process id of the worker that is held."""
    reached = tmp_path / "reached"
    reached.unlink(missing_ok=True)
    (tmp_path / "hold").touch()
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, text=True)
    try:
        yield process, int(wait_until(lambda: reached.exists() and reached.read_text()))
    finally:
        (tmp_path / "hold").unlink()
