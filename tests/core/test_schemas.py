"""Validation of tables when they are read, and the reference page generated from the schemas."""

import pyarrow as pa
import pytest

from sasya.core import schemas
from sasya.core.errors import SasyaError
from sasya.core.schemas import CLUSTERS, SCAN
from sasya.core.tables import Schema
from scripts.update_reference import PAGE_PATH, SCHEMAS_BY_PATH, parse_comments, render_page

ALL_SCHEMAS = {name: value for name, value in vars(schemas).items() if isinstance(value, Schema)}


@pytest.mark.parametrize("name", ALL_SCHEMAS)
def test_each_missing_or_mistyped_column_is_named(tmp_path, name):
    schema, path = ALL_SCHEMAS[name], tmp_path / "table.parquet"
    table = schema.from_rows([{}])
    schema.write(table, path)
    assert schema.read(path).equals(table)
    for index, field in enumerate(schema.fields):
        schema.write(table.set_column(index, field.name, pa.array([b""])), path)
        with pytest.raises(SasyaError, match=f"'{field.name}' has type binary.*dvc repro"):
            schema.read(path)
        if field.is_required:
            schema.write(table.rename_columns({field.name: "other"}), path)
            with pytest.raises(SasyaError, match=f"table.parquet.*'{field.name}' is missing"):
                schema.read(path, [field.name])


def test_a_scan_without_decoder_revision_is_readable(tmp_path):
    table = SCAN.from_rows([{}]).drop_columns("decoder_revision")
    SCAN.write(table, tmp_path / "scan.parquet")
    assert SCAN.read(tmp_path / "scan.parquet").equals(table)


def test_additional_columns_pass_and_unrequested_columns_are_not_validated(tmp_path):
    table = pa.table({"photo_id": ["a"], "column:site": ["north"], "scene": ["wrong type"]})
    CLUSTERS.write(table, tmp_path / "clusters.parquet")
    names = ["photo_id", "column:site"]
    assert CLUSTERS.read(tmp_path / "clusters.parquet", names).equals(table.select(names))


def test_the_reference_page_is_current():
    assert set(SCHEMAS_BY_PATH.values()) == set(ALL_SCHEMAS.values())
    page = PAGE_PATH.read_text(encoding="utf-8")
    assert page == render_page(page), "Run `python -m scripts.update_reference`."


def test_comments_are_assigned_to_their_keys():
    text = "# Header\n\na:\n  # Above\n  b: 1  # inline\n  c:\n    d: 2  # nested\ne: 3  # top\n"
    assert parse_comments(text) == {"a.b": "Above inline", "a.c.d": "nested", "e": "top"}
