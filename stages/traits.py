import pyarrow.compute as pc

from sasya.core.names import make_name_key
from sasya.core.schemas import FACTS, SCAN, TAXA
from sasya.core.tables import count_values
from sasya.core.terminal import format_counts
from sasya.curate.decisions.file import read_decisions
from sasya.gaps.params import TraitsParams
from sasya.gaps.traits.facts import Row
from sasya.gaps.traits.gather import gather_traits
from sasya.project import paths
from sasya.project.settings import read_params
from stages.common import define_stage


@define_stage("traits")
def main() -> str:
    """Resolve each class's name, and gather its traits from the services."""
    params = read_params("traits", TraitsParams)
    files = SCAN.read(paths.SCANNED, ["species", "reason"])
    source_names = pc.unique(files["species"].filter(pc.is_null(files["reason"]))).to_pylist()
    decisions = read_decisions(paths.DECISIONS, None)
    decision_names = [each.value for each in decisions if each.action in ("merge", "species")]
    species = {make_name_key(name): name for name in (*decision_names, *source_names)}.values()
    stored_rows: list[list[Row]] = [
        schema.read(path).to_pylist() if params.services and path.exists() else []
        for schema, path in ((TAXA, paths.TAXON_TABLE), (FACTS, paths.FACT_TABLE))
    ]
    stored_taxa, stored_facts = stored_rows
    result = gather_traits(
        species,
        params.services,
        params.refresh,
        params.contact,
        stored_taxa,
        stored_facts,
        params.urls,
    )
    TAXA.write(result.taxa, paths.TAXON_TABLE)
    FACTS.write(result.facts, paths.FACT_TABLE)
    if not params.services:
        return "no service asked: traits.services is empty"
    statuses = format_counts(count_values(result.taxa["status"]))
    summary = f"{statuses} names; {result.request_count:,} requests"
    if result.failures:
        failures = format_counts(dict(result.failures.most_common(3)))
        summary += (
            f"; FAILED lookups: {failures}. They keep any earlier result, or count as unknown. "
            "To retry them, run "
            "`dvc repro --force --single-item traits`, then `dvc repro`."
        )
    return summary


if __name__ == "__main__":
    main()
