from unittest import mock

from matfuse.io.store import Store
from matfuse.training import cross_validation
from matfuse.training.fit import fit_model


def compute_fields(sample):
    """A feature that separates the classes, with the opposite sign in the validation split."""
    sign = -1 if sample.split == "val" else 1
    return {"x": [sign if sample.label == "a" else -sign, int(sample.id) / 90]}


def test_epoch_is_selected_on_validation_data_and_test_data_is_never_read(create_linear_job, samples):
    """Fault 6 of the published code."""
    job = create_linear_job(samples, compute_fields, folds=2, refit=True)
    with mock.patch.object(Store, "get_rows", autospec=True, side_effect=Store.get_rows) as get_rows:
        result = fit_model(job, job.settings)
    assert result.epoch == 1
    assert {call.args[1].split for call in get_rows.call_args_list} == {"train", "val"}


def test_folds_score_each_sample_once_and_never_train_on_its_group(create_linear_job, samples):
    job = create_linear_job(samples, compute_fields)
    with mock.patch.object(cross_validation, "train_network", wraps=cross_validation.train_network) as train_network:
        folds = cross_validation.cross_validate_model(job, fold_count=3, epoch_count=1)
    assert sorted(int(sample.id) for fold in folds for sample in fold.samples) == list(range(60))
    for fold, call in zip(folds, train_network.call_args_list, strict=True):
        assert {sample.group for sample in fold.samples}.isdisjoint(sample.group for sample in call.args[2])


def test_folds_give_a_score_without_a_validation_split(create_linear_job, samples):
    job = create_linear_job(samples[:30], compute_fields, folds=3, refit=True)
    result = fit_model(job, job.settings)
    assert (result.epoch, len(result.history)) == (job.settings.epochs, job.settings.epochs)
    assert set(result.held_out.samples) == set(samples[:30])
    assert set(result.held_out_networks) == {f"fold {index} of 3" for index in (1, 2, 3)}
