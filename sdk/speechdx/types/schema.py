"""Generates the JSON Schema of a result from its types. `make schema` writes it to the package."""

import json
from typing import Any, get_args

from pydantic import TypeAdapter

from speechdx.errors import ErrorCode
from speechdx.types.result import FORMAT_VERSION, Result


def build_result_schema() -> dict[str, Any]:
    schema = TypeAdapter(Result).json_schema(mode="serialization")
    # `Result` is recursive, so pydantic puts it under `$defs`. Move it back to the top level.
    schema |= schema["$defs"].pop("Result")
    del schema["$ref"]
    schema["properties"]["machine"]["anyOf"][0]["$ref"] = "#"
    schema["properties"]["schema"]["const"] = FORMAT_VERSION
    schema["$defs"]["ErrorCode"] = {
        "description": "The code of an error that is raised in place of a result.",
        "enum": list(get_args(ErrorCode)),
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    print(json.dumps(build_result_schema(), indent=1))
