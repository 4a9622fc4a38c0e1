"""Imports the SDK with its models unbuilt. It defines about 400, and each is then built when first used."""

import importlib

import pydantic

_usual = pydantic.BaseModel.model_config
pydantic.BaseModel.model_config = _usual | {"defer_build": True}
try:
    importlib.import_module("acp")
finally:
    pydantic.BaseModel.model_config = _usual
