"""Builds the wheel with scikit-build-core, and puts in it the libraries that pip does not bring."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core import build

build_sdist = build.build_sdist
get_requires_for_build_sdist = build.get_requires_for_build_sdist
get_requires_for_build_wheel = build.get_requires_for_build_wheel
prepare_metadata_for_build_wheel = build.prepare_metadata_for_build_wheel

# The wheels of torch and pyarrow have these. A second copy would clash with the user's own.
FROM_OTHER_WHEELS = [
    "libtorch*",
    "libc10*",
    "libgomp*",
    "libcudart*",
    "libarrow*",
    "libparquet*",
]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, list[str] | str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    # conda-forge's libraries need a newer libstdc++ than the one that torch and pyarrow load.
    if "MLTRADE_PREFIX" in os.environ:
        sys.exit(
            "a wheel needs the system's compiler; run pip in a shell without tools/environment"
        )
    os.environ["MLTRADE_PACKAGES"] = "system"
    subprocess.run(["tools/setup"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch, build.build_wheel(scratch, config_settings, metadata_directory))
        repaired = Path(scratch, "repaired")
        excluded = [f"--exclude={name}" for name in FROM_OTHER_WHEELS]
        repair = [sys.executable, "-m", "auditwheel", "repair", "-w", str(repaired), *excluded]
        subprocess.run([*repair, str(plain)], check=True)
        (wheel,) = repaired.iterdir()
        Path(wheel_directory, wheel.name).write_bytes(wheel.read_bytes())
        return wheel.name
