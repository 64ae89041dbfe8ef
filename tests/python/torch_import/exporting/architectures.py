"""python architectures.py FOLDER [NAME...]: exports small variants of published architectures, with seeded weights."""

import sys
from pathlib import Path

import timm
import torch
import torchvision
import transformers
from saving import Call, save_case

TEXT = {
    "vocab_size": 100,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
}
DECODER = {**TEXT, "num_key_value_heads": 2, "use_cache": False}


def vision(name, size=64, **options):
    return lambda: (
        Call(lambda m, x: m(x), torchvision.models.get_model(name, **options)),
        [torch.randn(1, 3, size, size)],
    )


def from_timm(name, size=64, **options):
    def make():
        model = timm.create_model(name, num_classes=10, **options)
        return Call(lambda m, x: m(x), model), [torch.randn(1, 3, size, size)]

    return make


def tokens():
    return {
        "input_ids": torch.randint(3, 100, (2, 9)),
        "attention_mask": (torch.arange(9) < torch.tensor([[9], [6]])).long(),
    }


def with_decoder(inputs):
    return lambda: {**inputs(), "decoder_input_ids": torch.randint(3, 100, (2, 5))}


def pixels():
    return {"pixel_values": torch.randn(1, 3, 32, 32)}


def hugging_face(name, inputs, **options):
    def make():
        model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(name, **options))
        named = inputs()
        return Call(lambda m, *xs: m(**dict(zip(named, xs, strict=True))).last_hidden_state, model), list(
            named.values()
        )

    return make


SEQ2SEQ = {
    "vocab_size": 100,
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 64,
    "decoder_ffn_dim": 64,
    "pad_token_id": 1,
    "use_cache": False,
}

ARCHITECTURES = {
    "resnet18": vision("resnet18", num_classes=10),
    "mobilenet_v2": vision("mobilenet_v2", num_classes=10, width_mult=0.35),
    "mobilenet_v3_small": vision("mobilenet_v3_small", num_classes=10),
    "shufflenet_v2": vision("shufflenet_v2_x0_5", num_classes=10),
    "squeezenet": vision("squeezenet1_1", num_classes=10),
    "efficientnet_b0": vision("efficientnet_b0", num_classes=10),
    "regnet_y": vision("regnet_y_400mf", num_classes=10),
    "googlenet": vision("googlenet", num_classes=10, aux_logits=False, init_weights=False, transform_input=True),
    "lraspp": vision("lraspp_mobilenet_v3_large", weights_backbone=None, num_classes=3),
    "swin_v2": lambda: (
        Call(
            lambda m, x: m(x),
            torchvision.models.SwinTransformer(
                [4, 4],
                16,
                [2, 2],
                [2, 2],
                [4, 4],
                num_classes=10,
                block=torchvision.models.swin_transformer.SwinTransformerBlockV2,
                downsample_layer=torchvision.models.swin_transformer.PatchMergingV2,
            ),
        ),
        [torch.randn(1, 3, 40, 40)],
    ),
    "vit": from_timm("vit_tiny_patch16_224", img_size=64, depth=2),
    "convnext_v2": from_timm("convnextv2_atto", depths=(1, 1, 1, 1)),
    "mlp_mixer": from_timm("mixer_s32_224", img_size=64),
    "mobilevit": from_timm("mobilevit_xxs"),
    "levit": from_timm("levit_128s", img_size=64, depth=(1, 1, 1)),
    "poolformer": from_timm("poolformer_s12"),
    "densenet": from_timm("densenet121", block_config=(2, 2, 2, 2)),
    "edgenext": from_timm("edgenext_xx_small"),
    "nfnet": from_timm("test_nfnet"),
    "eva02": from_timm("eva02_tiny_patch14_224", 56, img_size=56, depth=2),
    "bert": hugging_face("bert", tokens, **TEXT),
    "roberta": hugging_face("roberta", tokens, **TEXT),
    "deberta_v2": hugging_face(
        "deberta-v2", tokens, **TEXT, relative_attention=True, pos_att_type=["p2c", "c2p"], position_buckets=8
    ),
    "gpt2": hugging_face("gpt2", tokens, vocab_size=100, n_embd=32, n_layer=2, n_head=4, use_cache=False),
    "llama": hugging_face("llama", tokens, **DECODER),
    "t5": hugging_face(
        "t5",
        with_decoder(tokens),
        vocab_size=100,
        d_model=32,
        d_kv=8,
        d_ff=64,
        num_layers=1,
        num_heads=4,
        use_cache=False,
    ),
    "bart": hugging_face("bart", with_decoder(tokens), **SEQ2SEQ),
    "whisper": hugging_face(
        "whisper",
        with_decoder(lambda: {"input_features": torch.randn(2, 8, 20)}),
        **SEQ2SEQ,
        num_mel_bins=8,
        max_source_positions=10,
    ),
    "wav2vec2": hugging_face(
        "wav2vec2",
        lambda: {"input_values": torch.randn(1, 800)},
        **TEXT,
        conv_dim=[16] * 7,
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=2,
    ),
    "segformer": hugging_face("segformer", pixels, depths=[1, 1, 1, 1]),
}


def unsettle(model, inputs):
    """Fresh models have zero biases and gains, and deep ones fade to nothing. Both would hide a wrong layer."""
    norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm)]
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.numel() > 0 and parameter.min() == parameter.max():
                parameter.add_(0.1 * torch.randn_like(parameter))
        if norms:
            model.eval()
            for norm in norms:
                norm.train().momentum = 1.0
            model(*(torch.randn(8, *x.shape[1:]) for x in inputs))
            for norm in norms:
                norm.running_var.add_(0.1 * norm.running_var.mean())


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[2:] or ARCHITECTURES:
        torch.manual_seed(0)
        model, inputs = ARCHITECTURES[name]()
        unsettle(model, inputs)
        save_case(Path(sys.argv[1]) / name, model, [inputs])
