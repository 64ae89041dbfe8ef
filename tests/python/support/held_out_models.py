"""Writes 20 small models that no profile was drawn from: held_out_models.py FOLDER

They are published architectures with seeded weights, as PyTorch's two exporters write them. Each NAME.onnx gets
NAME.npz, its inputs. Needs torch, torchvision, timm and transformers.
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
import transformers as hf
from torch import nn
from torchvision import models as tv

TEXT = {"vocab_size": 200, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 96}


class Call(nn.Module):
    """Gives a network plain tensors for its outputs."""

    def __init__(self, network, call):
        super().__init__()
        self.network, self.call = network, call

    def forward(self, x):
        return self.call(self.network, x)


class Unet(nn.Module):
    def __init__(self):
        super().__init__()

        def block(before, after):
            convolution = nn.Conv2d(before, after, 3, padding=1, padding_mode="reflect")
            return nn.Sequential(convolution, nn.GroupNorm(4, after), nn.PReLU(after))

        self.down = nn.ModuleList([block(3, 8), block(8, 16), block(16, 32)])
        self.grow = nn.ConvTranspose2d(32, 16, 2, stride=2)
        self.up = nn.ModuleList([block(32, 8), block(16, 8)])
        self.head = nn.Sequential(nn.Conv2d(8, 12, 3, padding=1), nn.PixelShuffle(2), nn.Tanh())

    def forward(self, x):
        full = self.down[0](x)
        half = self.down[1](nn.functional.max_pool2d(full, 2))
        y = self.grow(self.down[2](nn.functional.avg_pool2d(half, 2)))
        y = self.up[0](torch.cat([y, half], 1))
        y = nn.functional.interpolate(y, scale_factor=2, mode="bilinear", align_corners=True)
        return self.head(self.up[1](torch.cat([y, full], 1)))


class Crnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(nn.Conv1d(20, 32, 5, 2), nn.ELU(), nn.Conv1d(32, 64, 3, dilation=2), nn.GLU(1))
        self.gru = nn.GRU(32, 24, batch_first=True, bidirectional=True)
        self.head = nn.Linear(48, 12)

    def forward(self, power):
        features = self.front(torch.log(power + 0.01)).transpose(1, 2)
        return self.head(self.gru(features)[0]).log_softmax(-1)


def hidden(network):
    return Call(network, lambda net, x: net(x).last_hidden_state)


def logits(network):
    return Call(network, lambda net, x: net(x).logits)


def picture(size):
    return torch.rand(1, 3, size, size)


def tokens():
    return torch.randint(3, 200, (1, 16))


def architectures():
    """Yields (name, network, input, whether torch.export traces it)."""
    few = {"num_classes": 10}
    yield "shufflenet_v2", tv.shufflenet_v2_x0_5(**few), picture(96), False
    yield "mobilenet_v3", tv.mobilenet_v3_small(width_mult=0.5, **few), picture(96), False
    yield "densenet", tv.DenseNet(8, (2, 2, 2), 16, **few), picture(64), True
    yield "swin", tv.SwinTransformer([4, 4], 24, [2, 2], [2, 4], [4, 4], **few), picture(64), False
    lraspp = tv.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=5)
    yield "lraspp", Call(lraspp, lambda net, x: net(x)["out"].argmax(1)), picture(96), False

    make = timm.create_model
    yield "convnext_v2", make("convnextv2_atto", depths=(1, 1, 1, 1), dims=(16, 32, 48, 64), **few), picture(64), True
    yield "efficientnet", make("test_efficientnet", pad_type="same", **few), picture(96), False
    yield "ghostnet", make("ghostnet_050", **few), picture(96), False
    yield "mobilevit", make("mobilevit_xxs", **few), picture(128), False
    yield "poolformer", timm.models.MetaFormer(depths=(1, 1, 2, 1), dims=(16, 32, 48, 64), **few), picture(64), False
    yield "mixer", timm.models.MlpMixer(img_size=64, patch_size=8, num_blocks=2, embed_dim=64, **few), picture(64), True
    yield "xcit", timm.models.Xcit(64, 8, embed_dim=64, depth=2, num_heads=4, **few), picture(64), False

    yield "bert", hidden(hf.BertModel(hf.BertConfig(**TEXT), add_pooling_layer=False)), tokens(), True
    llama = hf.LlamaConfig(**TEXT, num_key_value_heads=2, use_cache=False)
    yield "llama", logits(hf.LlamaForCausalLM(llama)), tokens(), True
    stages = {"depths": [1] * 4, "hidden_sizes": [16, 32, 48, 64], "num_attention_heads": [1, 2, 3, 4]}
    segformer = hf.SegformerConfig(**stages, decoder_hidden_size=32, num_labels=5)
    yield "segformer", logits(hf.SegformerForSemanticSegmentation(segformer)), picture(128), False
    whisper = hf.WhisperConfig(
        d_model=64, encoder_layers=2, encoder_attention_heads=4, encoder_ffn_dim=96, max_source_positions=50
    )
    encoder = hf.models.whisper.modeling_whisper.WhisperEncoder(whisper)
    yield "whisper_encoder", hidden(encoder), torch.rand(1, 80, 100), False
    front = {"conv_dim": [16] * 3, "conv_kernel": [10, 3, 3], "conv_stride": [5, 2, 2], "num_conv_pos_embeddings": 16}
    wav2vec2 = hf.Wav2Vec2Model(hf.Wav2Vec2Config(**TEXT, **front, num_conv_pos_embedding_groups=4))
    yield "wav2vec2", hidden(wav2vec2), torch.rand(1, 1600) - 0.5, False
    clip = hf.CLIPVisionModelWithProjection(hf.CLIPVisionConfig(**TEXT, image_size=64, patch_size=16))
    yield "clip_vision", Call(clip, lambda net, x: nn.functional.normalize(net(x).image_embeds)), picture(64), False

    yield "unet", Unet(), picture(64), False
    yield "crnn", Crnn(), torch.rand(1, 20, 64), False


def settle(network, x):
    """Gives every tensor values of its own and batch norms their real statistics, as training would."""
    with torch.no_grad():
        for tensor in network.parameters():
            tensor.add_(torch.randn_like(tensor) * 0.01)
        norms = [each for each in network.eval().modules() if isinstance(each, nn.BatchNorm2d)]
        for norm in norms:
            norm.train().momentum = 1
        if norms:
            network(torch.rand(8, *x.shape[1:]))
    return network.eval()


def main(folder):
    torch.manual_seed(0)
    for name, network, x, dynamo in architectures():
        settings = {"opset_version": 18, "external_data": False} if dynamo else {"opset_version": 17}
        path = folder / f"{name}.onnx"
        torch.onnx.export(settle(network, x), (x,), path, input_names=["x"], dynamo=dynamo, verbose=False, **settings)
        np.savez(folder / f"{name}.npz", x=x.numpy())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
