"""A frozen diffusion model that makes variants of an image, through diffusers."""

import hashlib
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import diffusers
import numpy as np
import psutil
import torch
from PIL import Image
from safetensors import SafetensorError

from sasya.bridge.generation.weights import locate_weights
from sasya.bridge.params import VariationParams
from sasya.core.errors import SasyaError
from sasya.embed.models.devices import release_device_memory, select_device
from sasya.sources.images.decode import MIN_SIDE

# Working memory, as a multiple of the weights.
_MEMORY_FACTOR = 1.3


class Generator:
    """The constructor locates the weights and checks free memory. They load on first use."""

    def __init__(self, params: VariationParams, section: str) -> None:
        self._params, self._setting = params, f"{section}.model '{params.model}'"
        self._device = select_device()
        self._dtype = torch.float32 if self._device == "cpu" else torch.float16
        self._pipeline: Any = None
        with self._wrap_model_errors():
            self._weights = locate_weights(params.model, self._dtype)
            self._require_memory(self._weights.count_bytes(self._dtype))
        files = self._weights.files
        file_stats = [
            (file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files
        ]
        fingerprint_inputs = file_stats, params.strength, params.diffusion_steps, params.guidance
        self.fingerprint = hashlib.sha256(repr(fingerprint_inputs).encode()).hexdigest()[:16]

    def run_smoke_test(self) -> None:
        """Make one variant, so that a model that cannot run here fails before hours of training."""
        self.generate_variants(Image.new("RGB", (64, 64), "gray"), self._params.prompt, [0])
        self.unload()

    def unload(self) -> None:
        self._pipeline = None
        release_device_memory(self._device)

    @torch.inference_mode()
    def generate_variants(
        self, image: Image.Image, prompt: str, seeds: Sequence[int]
    ) -> list[Image.Image]:
        """Return one variant per seed, at the model's own resolution."""
        # On the CPU, so that a seed means the same noise on every device.
        random_generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        with self._wrap_model_errors():
            self._pipeline = self._pipeline or self._load()
            if isinstance(self._pipeline, diffusers.DDIMPipeline):
                return self._noise_and_denoise(image, random_generators)
            return [
                self._run_image_to_image(image, prompt, random_generator)
                for random_generator in random_generators
            ]

    def _load(self) -> Any:
        release_device_memory(self._device)  # Training leaves its activations' blocks cached.
        diffusers.utils.logging.disable_progress_bar()
        directory, variant, _ = self._weights
        config = diffusers.DiffusionPipeline.load_config(directory)
        is_unconditional = config["_class_name"] in ("DDPMPipeline", "DDIMPipeline")
        pipeline_class: Any = (
            diffusers.DDIMPipeline if is_unconditional else diffusers.AutoPipelineForImage2Image
        )
        pipeline = pipeline_class.from_pretrained(
            directory, dtype=self._dtype, variant=variant, use_safetensors=True
        )
        pipeline.set_progress_bar_config(disable=True)
        return pipeline.to(self._device)

    def _run_image_to_image(
        self, image: Image.Image, prompt: str, random_generator: torch.Generator
    ) -> Image.Image:
        pipeline, params = self._pipeline, self._params
        denoiser = getattr(pipeline, "transformer", None) or pipeline.unet
        side = denoiser.config.sample_size * pipeline.vae_scale_factor
        # The model's own area, at the image's aspect ratio, in steps that every layer can halve.
        aspect_ratio = min(2, max(0.5, image.width / image.height))
        stretch, size_step = aspect_ratio**0.5, side // 8
        size = size_step * round(8 * stretch), size_step * round(8 / stretch)
        # Pipelines with these parameters, such as Stable Diffusion 3's, default to a square.
        has_size_parameters = "height" in inspect.signature(pipeline.__call__).parameters
        size_options = {"width": size[0], "height": size[1]} if has_size_parameters else {}
        output = pipeline(
            prompt=prompt,
            image=image.resize(size, Image.Resampling.BICUBIC),
            strength=params.strength,
            num_inference_steps=params.diffusion_steps,
            guidance_scale=params.guidance,
            generator=random_generator,
            **size_options,
        )
        return _match_aspect_ratio(image, output.images[0])

    def _noise_and_denoise(
        self, image: Image.Image, random_generators: list[torch.Generator]
    ) -> list[Image.Image]:
        """Image to image for a model without text: diffusers has no pipeline for it."""
        unet, params = self._pipeline.unet, self._params
        scheduler = diffusers.DDIMScheduler.from_config(
            self._pipeline.scheduler.config, timestep_spacing="trailing"
        )
        scheduler.set_timesteps(params.diffusion_steps)
        timesteps = scheduler.timesteps[-int(params.strength * params.diffusion_steps) :]
        resized = image.resize((unet.config.sample_size,) * 2, Image.Resampling.BICUBIC)
        clean = torch.tensor(np.asarray(resized)).permute(2, 0, 1) / 127.5 - 1
        noise = torch.stack(
            [torch.randn(clean.shape, generator=each) for each in random_generators]
        )
        batch = scheduler.add_noise(clean[None], noise, timesteps[:1]).to(self._device, self._dtype)
        for timestep in timesteps:
            batch = scheduler.step(unet(batch, timestep).sample, timestep, batch).prev_sample
        pixels = ((batch.float().cpu() + 1) * 127.5).round().clamp(0, 255).byte()
        return [
            _match_aspect_ratio(image, Image.fromarray(each))
            for each in pixels.permute(0, 2, 3, 1).numpy()
        ]

    def _require_memory(self, weight_bytes: int) -> None:
        required_bytes = weight_bytes * _MEMORY_FACTOR
        is_cuda = self._device == "cuda"
        free_bytes = torch.cuda.mem_get_info()[0] if is_cuda else psutil.virtual_memory().available
        if required_bytes > free_bytes:
            raise SasyaError(
                f"{self._setting} needs about {required_bytes / 1e9:.1f} GB, but "
                f"this machine has {free_bytes / 1e9:.1f} GB free ({self._device}). Name a "
                "smaller model, such as stable-diffusion-v1-5/stable-diffusion-v1-5."
            )

    @contextmanager
    def _wrap_model_errors(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise SasyaError(
                f"{self._setting} is too large for this {self._device}. Name a smaller model."
            ) from error
        except (OSError, ValueError, SafetensorError) as error:
            raise SasyaError(
                f"Cannot use {self._setting}: {str(error).splitlines()[0]}\n"
                "Name a diffusers image-to-image model: a directory, or OWNER/REPO on "
                "huggingface.co. A gated one needs `hf auth login`."
            ) from error


def _match_aspect_ratio(anchor: Image.Image, variant: Image.Image) -> Image.Image:
    scale = (variant.width * variant.height / (anchor.width * anchor.height)) ** 0.5
    size = [max(MIN_SIDE, round(side * scale)) for side in anchor.size]
    return variant.resize(size, Image.Resampling.BICUBIC)
