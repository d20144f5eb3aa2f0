"""What pip calls to build the package (PEP 517): compiles libmrc.so and packs it with python/mrc.

`pip wheel . --config-settings library=PATH` packs a library that is already built.
"""

import base64
import hashlib
import io
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Mapping

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ("CMakeLists.txt", "CMakePresets.json", "cmake", "docs", "examples", "include", "pyproject.toml",
           "python", "scenarios", "scripts", "src")

Settings = Mapping[str, str] | None


def _version() -> str:
    match = re.search(r"project\(SoftMRC VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text("utf-8"))
    assert match
    return match[1]


def _metadata() -> bytes:
    page = (ROOT / "docs/guides/pytorch.md").read_bytes()
    # torch is an extra: which of its many builds to install is the user's choice.
    return (f"Metadata-Version: 2.1\nName: softmrc\nVersion: {_version()}\n"
            "Summary: A torch.distributed backend that trains through network failures, over MRC\n"
            "Requires-Python: >=3.10\nProvides-Extra: torch\nRequires-Dist: torch; extra == 'torch'\n"
            "Description-Content-Type: text/markdown\n\n").encode() + page


def _run(*command: str | Path, env: Mapping[str, str] | None = None) -> None:
    try:
        subprocess.run(command, cwd=ROOT, env={**os.environ, **(env or {})}, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"libmrc.so could not be built: {error}\n"
                 "`scripts/install-packages.sh build` installs what it needs, or lists it.")


def _compile_library() -> bytes:
    # pip hides its children's output, so nobody would see why sudo asks for a password.
    _run("bash", "scripts/install-packages.sh", "build", env={"MRC_NO_INSTALL": "1"} if os.geteuid() else {})
    options = ["-DMRC_TESTS=OFF", "-DMRC_BENCHMARKS=OFF", "-DCMAKE_SKIP_RPATH=ON"]
    if Path(sys.base_prefix, "conda-meta").exists():  # its copy of fmt would tie the wheel to it
        options.append(f"-DCMAKE_IGNORE_PREFIX_PATH={sys.base_prefix}")
    options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
    with tempfile.TemporaryDirectory(prefix="softmrc-") as build:
        _run("cmake", "--preset", "release", "-B", build, "--log-level=WARNING", *options)
        _run("cmake", "--build", build, "--target", "mrc_shared")
        return Path(build, "lib/libmrc.so").read_bytes()


def _library(settings: Settings) -> bytes:
    if not settings or "library" not in settings:
        return _compile_library()
    try:
        return Path(settings["library"]).read_bytes()
    except OSError as error:
        sys.exit(f"the setting `library` names no library: {error}")


def _record(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Settings = None) -> str:
    """Without this, pip would compile the library to learn the package's name."""
    info = Path(metadata_directory, f"softmrc-{_version()}.dist-info")
    info.mkdir(exist_ok=True)
    (info / "METADATA").write_bytes(_metadata())
    return info.name


def build_wheel(wheel_directory: str, config_settings: Settings = None,
                metadata_directory: str | None = None) -> str:
    stem = f"softmrc-{_version()}"
    tag = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
    package = ROOT / "python/mrc"
    files = {f"mrc/{path.name}": path.read_bytes() for path in sorted(package.glob("*.py"))}
    files["mrc/py.typed"] = b""
    files["mrc/libmrc.so"] = _library(config_settings)
    info = f"{stem}.dist-info"
    files[f"{info}/METADATA"] = _metadata()
    files[f"{info}/WHEEL"] = (f"Wheel-Version: 1.0\nGenerator: softmrc\nRoot-Is-Purelib: false\n"
                              f"Tag: {tag}\n").encode()
    files[f"{info}/entry_points.txt"] = b"[torch.distributed.backends]\nmrc = mrc:register\n"
    records = "".join(_record(name, content) for name, content in files.items())
    files[f"{info}/RECORD"] = f"{records}{info}/RECORD,,\n".encode()

    path = Path(wheel_directory, f"{stem}-{tag}.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)  # with a fixed date, so that equal sources give equal wheels
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path.name


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    stem = f"softmrc-{_version()}"
    path = Path(sdist_directory, f"{stem}.tar.gz")
    with tarfile.open(path, "w:gz") as archive:
        for name in SOURCES:
            archive.add(ROOT / name, f"{stem}/{name}",
                        filter=lambda entry: None if "__pycache__" in entry.name else entry)
        summary = tarfile.TarInfo(f"{stem}/PKG-INFO")
        summary.size = len(_metadata())
        archive.addfile(summary, io.BytesIO(_metadata()))
    return path.name
