"""Open Model Zoo's model.yml: download, convert and quantize. docs/zoo.md is the manual."""
