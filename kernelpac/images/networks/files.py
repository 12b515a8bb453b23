"""Find a pretrained model's files: in a folder, in the hub's cache, or once by download."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEFAULT_MODEL = "facebook/dinov2-small"
# A new commit on the hub must not change anyone's features.
PINNED_REVISIONS = {
    DEFAULT_MODEL: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
}
PROCESSOR_FILE, WEIGHTS_FILE = "preprocessor_config.json", "model.safetensors"


@dataclass(frozen=True)
class ModelFiles:
    """One revision of a model on the hub, or a folder with the digest of its weights and settings."""

    name: str
    revision: str

    @classmethod
    def find(cls, name: str, revision: str | None) -> "ModelFiles":
        """The wanted revision; else the pinned one, the cached one or the newest."""
        if not Path(name).is_dir():
            return cls(
                name, _from_hub(name, "config.json", revision or PINNED_REVISIONS.get(name)).parent.name
            )
        digest = hashlib.sha256()
        for path in folder_files(name):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        if revision not in (None, digest.hexdigest()):
            raise ValueError(f"The weights in {name} have changed since this model was fitted. Fit it again.")
        return cls(name, digest.hexdigest())

    def path(self, file: str) -> Path:
        """Where one of the files lies."""
        if not Path(self.name).is_dir():
            return _from_hub(self.name, file, self.revision)
        if not Path(self.name, file).is_file():
            writer = "image processor" if file == PROCESSOR_FILE else "model"
            raise ValueError(
                f"The folder {self.name} has no {file}. Save the {writer} there with save_pretrained."
            )
        return Path(self.name, file)

    def settings(self, file: str) -> dict[str, Any]:
        """The contents of one of its JSON files."""
        try:
            return dict(json.loads(self.path(file).read_bytes()))
        except (json.JSONDecodeError, TypeError) as error:
            raise ValueError(f"{file} of the model {self.name!r} is damaged ({error}).") from error


def folder_files(name: str) -> list[Path]:
    """A folder's weights and settings. A name on the hub has none."""
    return sorted([*Path(name).glob("*.safetensors"), *Path(name).glob("*config.json")])


def first_line(error: Exception) -> str:
    """The start of another library's message."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def _from_hub(name: str, file: str, revision: str | None) -> Path:
    import huggingface_hub

    try:
        # Left to itself, the hub's client may go online for a file that it has.
        cached = huggingface_hub.try_to_load_from_cache(name, file, revision=revision)
        return Path(
            cached
            if isinstance(cached, str)
            else huggingface_hub.hf_hub_download(name, file, revision=revision)
        )
    except Exception as error:  # The hub's client raises many unrelated types.
        raise ValueError(
            f"{file} of the model {name!r} could not be loaded ({first_line(error)}). Give the name of a "
            "vision model on huggingface.co, or a folder that holds one; the first use of a name "
            "needs a network."
        ) from error
