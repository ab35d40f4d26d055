"""Download photos for the gaps in the sourcing list, by descending priority."""

import json
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from sasya.core.axes import Axis
from sasya.core.errors import PhotoError, SasyaError
from sasya.core.local_cache import open_store
from sasya.core.names import make_name_key
from sasya.core.parallel import show_progress
from sasya.core.spreadsheets import read_rows
from sasya.core.tables import Array
from sasya.gaps.collect.classifier import CandidateClassifier
from sasya.gaps.collect.ledger import Ledger
from sasya.gaps.collect.metadata import strip_metadata
from sasya.gaps.collect.search import Search, Target
from sasya.gaps.services.records import Candidate
from sasya.sources.http.rate_limit import ServiceError

Gap = tuple[str, str, str]
# A floor is a share of the class, so it rises as photos are added, and the audit may exclude some.
_OVERSAMPLING_FACTOR = 1.2
_ATTEMPTS_PER_PHOTO, _MIN_ATTEMPTS = 10, 30


def read_required_counts(
    sourcing_path: Path, train_share: float, selected_species: Collection[str]
) -> dict[Gap, int]:
    """Return the photos to fetch by (species, axis, value); only `train_share` of them train."""
    columns = {name: [name, name.title()] for name in ("species", "axis", "value", "need")}
    required_counts, selected_names = {}, {make_name_key(name): name for name in selected_species}
    for line, row in read_rows(sourcing_path, columns, {}):
        if len(row) < len(columns) or not row["need"].isdecimal():
            raise SasyaError(f"{sourcing_path}, line {line}, is damaged. Run `dvc repro`.")
        if int(row["need"]) and (
            not selected_names or make_name_key(row["species"]) in selected_names
        ):
            gap = row["species"], row["axis"], row["value"]
            required_counts[gap] = math.ceil(int(row["need"]) * _OVERSAMPLING_FACTOR / train_share)
    listed_keys = {make_name_key(species) for species, *_ in required_counts}
    if unlisted_keys := selected_names.keys() - listed_keys:
        raise SasyaError(
            f"{sourcing_path} asks for no photo of '{selected_names[min(unlisted_keys)]}'."
        )
    return required_counts


def is_classifiable(axes: Mapping[str, Axis], axis_name: str, value: str) -> bool:
    """Whether prompts can label a download with `value`, and with the values that it requires."""
    axis = axes.get(axis_name)
    if axis is None or value not in axis.values:
        return False
    return all(is_classifiable(axes, *condition) for condition in axis.only.items())


class Collector:
    """`outcomes` counts the downloads by result, and `download_errors` the failures by cause."""

    def __init__(
        self,
        required_counts: Mapping[Gap, int],
        ledger: Ledger,
        classifier: CandidateClassifier,
        search: Search,
        max_downloads: int,
    ) -> None:
        self.remaining_counts, self.download_count = dict(required_counts), 0
        self.outcomes: Counter[str] = Counter()
        self.download_errors: Counter[str] = Counter()
        self._ledger, self._classifier = ledger, classifier
        self._search, self._max_downloads = search, max_downloads
        # One photo per observation, since the others show the same plant on the same day.
        self._excluded_ids = {name for row in ledger.rows for name in (row.origin, row.observation)}
        self._excluded_ids |= {row.photo_id for row in ledger.rows}

    @property
    def is_budget_exhausted(self) -> bool:
        return self.download_count >= self._max_downloads

    def iterate_gaps(self, ledger_path: Path) -> Iterator[Gap]:
        """Yield gaps by ascending attempt count, so that unfillable ones cannot starve the rest."""

        def make_key(gap: Gap) -> str:
            return json.dumps([str(ledger_path.resolve()), *gap])

        with open_store("collect-attempts-v1") as store:
            attempt_counts = Counter(entry.rpartition(" ")[0] for entry in store.list_keys())
            for gap in sorted(self.remaining_counts, key=lambda gap: attempt_counts[make_key(gap)]):
                if self.is_budget_exhausted or self._search.is_down:
                    return
                yield gap
                if self.remaining_counts[gap] > 0:
                    store.put([(f"{make_key(gap)} {attempt_counts[make_key(gap)]}", b"")])

    def count_unscanned_photos(self, scanned_ids: Collection[str]) -> None:
        """Count collected photos that are not in `scanned_ids` toward their gaps."""
        for row in self._ledger.rows:
            if row.photo_id not in scanned_ids and (data := self._ledger.read_photo(row)):
                try:
                    self._register_photo(row.species, self._classifier.embed_photo(data))
                except PhotoError:
                    continue  # The pipeline lists it as skipped.

    def fill_gap(self, gap: Gap, target: Target) -> None:
        """Fetch photos until the gap is filled or its attempt limit is reached."""
        initial_download_count = self.download_count
        max_attempts = max(_MIN_ATTEMPTS, _ATTEMPTS_PER_PHOTO * self.remaining_counts[gap])

        def iterate_new_candidates() -> Iterator[Candidate]:
            candidates = self._search.iterate_candidates(target, *gap[1:])
            while (
                self.remaining_counts[gap] > 0
                and self.download_count - initial_download_count < max_attempts
                and not self.is_budget_exhausted
            ):
                if not (candidate := next(candidates, None)):
                    return
                if self._excluded_ids.isdisjoint((candidate.origin, candidate.observation)):
                    yield candidate

        for candidate in show_progress(iterate_new_candidates(), 0, f"{gap[0]}, {gap[2]}"):
            try:
                self._process_candidate(candidate, gap[0])
            except PhotoError as error:
                self._excluded_ids.add(candidate.origin)
                self.download_errors[str(error)] += 1
                self.outcomes["unusable"] += 1
            except ServiceError as error:
                self._excluded_ids.add(candidate.origin)
                self.download_errors[str(error)] += 1
                self._search.failures[str(error)] += 1

    def _process_candidate(self, candidate: Candidate, species: str) -> None:
        client = self._search.clients[candidate.host]
        cache_key = f"{self._search.clients['GBIF'].url} {candidate.origin}"
        # The cached record of an earlier download suffices to reject the photo again.
        cached_record = self._classifier.get_cached_record(cache_key)
        if cached_record is not None and isinstance(
            self._match_open_gap(species, cached_record), str
        ):
            return
        self.download_count += 1
        # Stripped before embedding, since the vector cache is keyed by the saved bytes.
        data = strip_metadata(client.fetch_photo(candidate.path))
        record = self._classifier.embed_photo(data, cache_key)
        if isinstance(gap := self._match_open_gap(species, record), str):
            self.outcomes[gap] += 1
            return
        self._ledger.add_photo(data, candidate, *gap)
        self._excluded_ids |= {candidate.origin, candidate.observation}
        self._register_photo(species, record)
        self.outcomes["kept"] += 1

    def _match_open_gap(self, species: str, record: Array) -> Gap | str:
        """An open gap of the species that the photo fills, or the reason why there is none."""
        matching_gaps = [
            (species, *label) for label in sorted(self._classifier.predict_labels(record))
        ]
        if not (gaps := [gap for gap in matching_gaps if self.remaining_counts.get(gap, 0) > 0]):
            return "matching no gap"
        if record["photo_id"][0].decode() in self._excluded_ids or self._classifier.is_duplicate(
            record
        ):
            return "duplicates"
        return gaps[0]

    def _register_photo(self, species: str, record: Array) -> None:
        self._classifier.add_record(record)
        for gap in ((species, *label) for label in self._classifier.predict_labels(record)):
            if gap in self.remaining_counts:
                self.remaining_counts[gap] -= 1
