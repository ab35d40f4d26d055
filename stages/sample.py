from sasya.project import paths
from sasya.project.sample.plants import draw_collection
from sasya.project.settings import uses_sample
from stages.common import define_stage


@define_stage("sample")
def main() -> str:
    """Draw the sample collection, if source.path points at it."""
    paths.SAMPLE.mkdir(parents=True, exist_ok=True)
    if not uses_sample():
        (paths.SAMPLE / ".keep").touch()  # DVC warns of an empty output.
        return "not needed: source.path names other photos"
    (paths.SAMPLE / ".keep").unlink(missing_ok=True)
    return f"drew {draw_collection(paths.SAMPLE)} images"


if __name__ == "__main__":
    main()
