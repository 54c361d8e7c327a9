import pytest

from pipeline.encoders import Vlad
from pipeline.settings import Composer


def experiment(text, **objects):
    return Composer().experiment(text.split(), objects)


def test_a_group_writes_its_own_key_alone():
    assert experiment("features=multiscale").image == experiment("features=phow").image


def test_what_is_typed_wins():
    assert experiment("experiment=best without=intra").kernel.kind() == "Hellinger"
    assert experiment("experiment=best without=intra kernel=linear").kernel.kind() == "Linear"
    assert experiment("experiment=best dataset=caltech101").codebook.size == 128
    typed = experiment("experiment=best dataset=caltech101 codebook.size=9 mirror=true pyramid=quarters")
    assert (typed.codebook.size, typed.mirror, typed.pyramid.region_count) == (9, True, 5)
    assert experiment("experiment=km_vlad encoder.intra=true", encoder=Vlad(intra=False)).encoder.intra


def test_a_preset_scales_the_experiments_sizes():
    quick = experiment("preset=quick")
    assert (quick.codebook.size, quick.sample.size, quick.features.step) == (500, 100_000, 9)


def test_only_descriptors_that_are_counts_inherit_root_sift():
    def roots(text):
        return [channel.projection.root for channel in experiment(f"experiment=compact {text}").recipe.channels]

    assert roots("") == [True, False]
    assert roots("colour._target_=pipeline.features.PatchSift") == [True, True]


@pytest.mark.parametrize(
    "setting",
    ["sweep=ingredients", "hydra/launcher=joblib", "dataset.folds=4", "colour_weight=2", "dataset.conflicts=keep"],
)
def test_a_setting_that_a_run_does_not_use_is_refused(bovw, setting):
    assert "no effect" in bovw("run", setting, "--show").err
