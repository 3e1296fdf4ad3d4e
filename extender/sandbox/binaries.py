"""Finds etcd, Kubernetes and their tools, or installs them from conda-forge into a cache."""

import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from extender.sandbox.errors import NoBinaries, SandboxError

VERSIONS = ("1.29", "1.30", "1.31", "1.32", "1.33", "1.34")  # what conda-forge has
REQUIRED = ("etcd", "kube-apiserver", "kube-scheduler")
INSTALLERS = ("micromamba", "mamba", "conda")
INSTALL_TIMEOUT = 900


@dataclass(frozen=True, slots=True)
class Binaries:
    search_path: str  # folders, as in PATH
    version: str  # of kube-apiserver, such as "1.34.3"

    def path(self, program: str) -> str:
        found = shutil.which(program, path=self.search_path)
        if found is None:
            raise NoBinaries(f"{program} is not in {self.search_path}")
        return found

    @property
    def minor(self) -> int:
        return int(self.version.split(".")[1])


def find_binaries(
    folder: Path | None = None,
    version: str | None = None,
    *,
    say: Callable[[str], object] = lambda _: None,
) -> Binaries:
    """Looks in `folder`, GANGSAT_BIN_DIR, PATH and the cache, then installs.

    A folder that was named must hold the binaries. GANGSAT_BIN_DIR and PATH are passed over when
    they hold another release than `version`, so that one run can use several.
    """
    if version is not None:
        if not re.fullmatch(r"v?1\.\d+(\.\d+)?", version):
            raise SandboxError(f"{version!r} is not a Kubernetes release; write it like 1.34")
        version = version.removeprefix("v")

    def suits(found: Binaries | None) -> bool:
        return found is not None and f"{found.version}.".startswith(f"{version or 1}.")

    if named := folder or os.environ.get("GANGSAT_BIN_DIR"):
        there = _require(Path(named))
        if suits(there):
            return there
        if folder:
            raise SandboxError(f"{folder} holds Kubernetes {there.version}, not {version}")

    release = version or VERSIONS[-1]
    prefix = cache_folder() / f"kubernetes-{release}"
    if (on_path := _inspect(os.environ.get("PATH", ""))) and suits(on_path):
        return on_path
    if not (prefix / "complete").exists() and ".".join(release.split(".")[:2]) not in VERSIONS:
        raise SandboxError(
            f"Kubernetes {release} cannot be installed, only {VERSIONS[0]} to {VERSIONS[-1]}; "
            "name a folder that holds it"
        )
    packages = ["etcd", f"kubernetes-server={release}", f"kubernetes-client={release}"]
    return _require(installed(prefix, f"Kubernetes {release} and etcd", packages, say))


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gangsat"


def _require(folder: Path) -> Binaries:
    search_path = str(folder.absolute())
    if found := _inspect(search_path):
        return found
    missing = [name for name in REQUIRED if not shutil.which(name, path=search_path)]
    problem = f"lacks {', '.join(missing)}" if missing else "has a kube-apiserver that does not run"
    raise SandboxError(f"{folder} {problem}")


def _inspect(search_path: str) -> Binaries | None:
    if not all(shutil.which(name, path=search_path) for name in REQUIRED):
        return None
    command = [Binaries(search_path, "").path("kube-apiserver"), "--version"]
    try:
        printed = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    match = re.search(r"v(\d+\.\d+\.\d+)", printed)
    return Binaries(search_path, match[1]) if match else None


def installed(
    prefix: Path, what: str, packages: list[str], say: Callable[[str], object] = lambda _: None
) -> Path:
    """The folder with the programs of these packages."""
    if (prefix / "complete").exists():
        return prefix / "bin"
    if (installer := next(filter(None, map(shutil.which, INSTALLERS)), None)) is None:
        raise NoBinaries(
            f"there is no micromamba, mamba or conda to install {what} with. Install one of those, "
            "or put the programs on PATH; GANGSAT_BIN_DIR may name a folder with Kubernetes' own."
        )
    command = [installer, "create", "--yes", "--quiet", "--prefix", str(prefix)]
    command += ["--override-channels", "--channel", "conda-forge", *packages]
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / f"{prefix.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (prefix / "complete").exists():  # another process was first
                return prefix / "bin"
            say(f"Installing {what} from conda-forge into {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
            done = subprocess.run(command, capture_output=True, text=True, timeout=INSTALL_TIMEOUT)
            if done.returncode != 0:
                output = (done.stderr or done.stdout).strip()[-1000:]
                raise NoBinaries(f"{installer} could not install {what}:\n{output}")
            (prefix / "complete").touch()
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoBinaries(f"{what} could not be installed: {error}") from error
    return prefix / "bin"
