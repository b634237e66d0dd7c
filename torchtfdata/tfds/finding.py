"""From a data set's name to its prepared folder."""

from __future__ import annotations

import fnmatch
import os
import re
from typing import Any

from torchtfdata._formats.filesystems import files
from torchtfdata._values.redacting import redacted
from torchtfdata.tfds import folders
from torchtfdata.tfds.declaring import VERSION, Version

_NAME = re.compile(r"([a-zA-Z]\w*)(?:/([\w+.-]+))?(?::((?:\d+|\*)(?:\.(?:\d+|\*)){2}))?")


def parse_builder_name_kwargs(name: str, **builder_kwargs: Any) -> tuple[str, dict[str, Any]]:
    """The name of `name[/config][:version]`, and `builder_kwargs` with the other parts.

    >>> parse_builder_name_kwargs("glue/cola:2.*.*")
    ('glue', {'config': 'cola', 'version': '2.*.*'})
    """
    if (match := _NAME.fullmatch(name)) is None:
        raise ValueError(
            redacted(f"{name!r} is not of the form name[/config][:1.2.3]. For a path, use builder_from_directory.")
        )
    named = {key: part for key, part in (("config", match[2]), ("version", match[3])) if part}
    if any(map(builder_kwargs.get, named)):
        raise TypeError(f"{name!r} names a config or version that is also given as an argument")
    return folders.camelcase_to_snakecase(match[1]), builder_kwargs | named


def prepared_folder(name: str, data_dir: Any, config: str | None, version: Any) -> str:
    """That of the highest version that matches."""
    data_dir = data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
    roots = dict.fromkeys(map(folders.as_folder, data_dir if isinstance(data_dir, list) else [data_dir]))
    homes = [f"{root}/{name}" for root in roots]
    found = [folder for home in homes if (folder := _find(home, config, str(version or "*")))]
    asked = name + (f"/{config}" if config else "") + (f":{version}" if version else "")
    if len(found) > 1:
        raise ValueError(redacted(f"{asked!r} is in several places: {found}. Give one data_dir."))
    if not found:
        holdings = (f"{home} holds {', '.join(subfolders(home)) or 'nothing'}" for home in homes)
        raise folders.not_found(f"there is no prepared data set {asked!r}: {'; '.join(holdings)}")
    return found[0]


def _find(home: str, config: str | None, version: str) -> str | None:
    if config:
        return _newest(folders.inside(home, config), version)
    path = f"{home}/.config/metadata.json"
    noted = folders.read_json(path) or {}
    with folders.interpreting(path):
        default = noted.get("default_config_name")
        return _newest(folders.inside(home, default) if default else home, version)


def _newest(parent: str, wanted: str) -> str | None:
    # An exact version needs no listing, which a web server may not give.
    names = [wanted] if VERSION.fullmatch(wanted) else fnmatch.filter(subfolders(parent), wanted)
    versions = sorted(filter(VERSION.fullmatch, names), key=Version, reverse=True)
    return next((f"{parent}/{name}" for name in versions if files.exists(f"{parent}/{name}/{folders.INFO_FILE}")), None)


def subfolders(folder: str) -> list[str]:
    try:
        return sorted(name for name, is_folder in files.list_folder(folder).items() if is_folder and name[0] != ".")
    except folders.ABSENT:
        return []
