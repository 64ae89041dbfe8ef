version: 1
models:
  - name: depth
    launchers:
      - adapter: mono_depth
    datasets:
      - name: boxes-in-haze
        annotation_conversion: {converter: file_list, annotation_file: test.csv, truth: dense, kind: depth}
        truth_reader: {type: depth_imread, divisor: 1000}
        inputs:
          - name: image
            reader: pillow_imread
            preprocessing:
              - {type: normalization, std: 255}
          - name: sparse
            reader: {type: depth_imread, divisor: 1000}
        metrics:
          - {type: "my_metric.py:within", metres: 0.25}
          - {type: rmse, standard: true}
          - {type: delta, threshold: 1.25}
