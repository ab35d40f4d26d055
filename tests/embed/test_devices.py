"""Device selection, with the GPU runtime mocked."""

import pytest
import torch

from sasya.core.errors import SasyaError
from sasya.embed.models import devices


@pytest.fixture
def unsupported_gpu(monkeypatch):
    def run_probe_kernel(device):
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available\nDetails")

    monkeypatch.delenv("SASYA_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "is_available", lambda: False)
    monkeypatch.setattr(devices, "_run_probe_kernel", run_probe_kernel)
    devices._select_device.cache_clear()
    yield
    devices._select_device.cache_clear()


def test_an_unusable_gpu_is_skipped_and_the_device_is_printed_once(unsupported_gpu, capsys):
    assert [devices.select_device(), devices.select_device()] == ["cpu", "cpu"]
    warning, selection = capsys.readouterr().err.splitlines()
    assert "cannot use cuda (CUDA error: no kernel image is available)" in warning
    assert selection == "device: cpu"


@pytest.mark.parametrize(("device", "message"), [("cuda", "no kernel image"), ("tpu", "cuda, cpu")])
def test_an_unusable_requested_device_is_an_error(unsupported_gpu, monkeypatch, device, message):
    monkeypatch.setenv("SASYA_DEVICE", device)
    with pytest.raises(SasyaError, match=f"SASYA_DEVICE is '{device}'.*{message}"):
        devices.select_device()


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_the_cache_of_the_selected_device_is_emptied(monkeypatch, device):
    calls = []
    monkeypatch.setattr(f"torch.{device}.empty_cache", lambda: calls.append(device))
    devices.release_device_memory(device)
    assert calls == [device]
