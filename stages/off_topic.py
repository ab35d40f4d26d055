import numpy as np

from sasya.core.schemas import PHOTOS, TOPICS
from sasya.curate.audits.off_topic import classify_topics
from sasya.curate.audits.params import OffTopicParams
from sasya.embed.models.text import embed_prompts
from sasya.embed.snapshot import Snapshot
from sasya.project import paths
from sasya.project.settings import read_params
from stages.common import define_stage


@define_stage("off-topic")
def main() -> str:
    """Score how likely each photo is to show something other than the collection's subject."""
    params, snapshot = read_params("off_topic", OffTopicParams), Snapshot(paths.EMBEDDINGS)
    photos = PHOTOS.read(paths.PHOTO_TABLE, ["photo_id", "vector"])
    prompts = embed_prompts(snapshot.encoder.model, snapshot.encoder.weights, params.prompts)
    vectors, rows = snapshot.read_records()["vector"], np.asarray(photos["vector"])
    columns = classify_topics(vectors, rows, prompts, params)
    TOPICS.write(TOPICS.build({"photo_id": photos["photo_id"], **columns}), paths.TOPIC_TABLE)
    off_topic_count = np.count_nonzero(np.asarray(columns["off_topic_score"]) > 0.5)
    return f"{off_topic_count:,} of {len(photos):,} photos probably show something else"


if __name__ == "__main__":
    main()
