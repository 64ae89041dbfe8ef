"""Files to start from, for --template."""

TEMPLATES = {
    "config": """\
version: 1
models:
  - name: my-model
    launchers:
      - adapter: mono_depth            # or classification, ssd, yolox, segmentation, my_code.py:my_adapter ...
    datasets:
      - name: my-data
        annotation: annotation.json    # `opfit eval --template annotation`
        truth_reader: {type: depth_imread, divisor: 1000}
        inputs:                        # with one input, `reader` and `preprocessing` can stand here instead
          - name: image
            reader: pillow_imread
            preprocessing:
              - {type: resize, dst_height: 240, dst_width: 320}
              - {type: normalization, std: 255}
          - name: sparse
            reader: {type: depth_imread, divisor: 1000}
            preprocessing:
              - {type: resize, dst_height: 240, dst_width: 320, interpolation: NEAREST}
        postprocessing:
          - type: resize_prediction_depth_map
        metrics:
          - {type: rmse, standard: true}
          - {type: delta, threshold: 1.25}
""",
    "annotation": """\
{
  "version": 1,
  "samples": [
    {"input": {"image": "image/0.png", "sparse": "sparse/0.png"}, "depth": "dense/0.png"},
    {"input": {"image": "image/1.png", "sparse": "sparse/1.png"}, "depth": "dense/1.png"}
  ]
}
""",
}
