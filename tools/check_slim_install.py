"""Installs a wheel the slim way, outside the checkout, and cuts out a photo with it.

python tools/check_slim_install.py WHEEL PACKAGE...
"""

import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).parent.parent
MAX_MEGABYTES = 285
CHECK = """
import importlib.util
from PIL import Image
assert not any(map(importlib.util.find_spec, ("keras", "tensorflow")))
alpha = Image.open("cut.webp").getchannel("A")
assert alpha.getpixel((225, 120)) == 255 and alpha.getpixel((100, 20)) == 0
"""

wheel, *packages = sys.argv[1:]
documented = f"pip install --no-deps . {' '.join(packages)}"
if documented not in (ROOT / "docs" / "prediction.md").read_text(encoding="utf-8"):
    sys.exit(f"docs/prediction.md must give the command that is tested: {documented}")

with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)

    def run(program: str, *arguments: str | Path) -> None:
        subprocess.run([folder / "bin" / program, *arguments], cwd=folder, check=True)

    def size() -> int:
        return sum(path.lstat().st_size for path in (folder / "lib").rglob("*"))

    venv.create(folder, with_pip=True, symlinks=True)
    empty = size()
    run("pip", "install", "--quiet", "--no-deps", Path(wheel).resolve(), *packages)
    shutil.copy(ROOT / "examples" / "astronaut.jpg", folder)
    run("srnet", "predict", "astronaut.jpg", "-o", "cut.webp")
    run("python", "-c", CHECK)
    megabytes = (size() - empty) / 1e6

print(f"The slim install takes {megabytes:.0f} MB.")
if megabytes > MAX_MEGABYTES:
    sys.exit(f"It must stay under {MAX_MEGABYTES} MB.")
