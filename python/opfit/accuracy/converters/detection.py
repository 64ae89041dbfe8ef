"""Converters for data sets of boxes."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal
from xml.etree.ElementTree import Element

from ..data import Annotation, Meta, Sample
from ..errors import EvalError, blaming
from ..text import read_json, read_lines, read_rows, read_xml, whole_number
from .labels import CONVERTERS, base_name, numbered, read_meta

VOC_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog"),
    *("horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)


def _from_corner_and_size(x: float, y: float, width: float, height: float) -> list[float]:
    return [x, y, x + width, y + height]


def _coco(path: Path, has_background: bool, by_id: bool, sort: bool, with_masks: bool) -> Annotation:
    whole = read_json(path)
    with blaming(f"{path} is not a file of COCO instances"):
        label_of = {
            category["id"]: category["id"] if by_id else place + has_background
            for place, category in enumerate(whole["categories"])
        }
        labels = {label_of[category["id"]]: category["name"] for category in whole["categories"]}
        objects: dict[Any, list[dict[str, Any]]] = {}
        for entry in whole["annotations"]:
            record = {"box": _from_corner_and_size(*entry["bbox"]), "label": label_of[entry["category_id"]]}
            record |= {"crowd": True} if entry.get("iscrowd") else {}
            record |= {"mask": entry["segmentation"]} if with_masks else {}
            objects.setdefault(entry["image_id"], []).append(record)
        images = sorted(whole["images"], key=lambda image: image["id"]) if sort else whole["images"]
        samples = [
            {"input": image["file_name"], "boxes": objects.get(image["id"], [])}
            for image in images
            if with_masks or image["id"] in objects
        ]
    meta = Meta({0: "background"} | labels, 0) if has_background else Meta(labels)
    meta.is_whole_coco_file = True
    return Annotation(samples, meta)


@CONVERTERS.add()
def mscoco_detection(
    annotation_file: Path,
    has_background: bool = False,
    use_full_label_map: bool = False,
    sort_annotations: bool = True,
    sort_key: Literal["image_id"] = "image_id",
    images_dir: str | None = None,
) -> Annotation:
    """annotation_file is COCO's instances JSON, such as annotations/instances_val2017.json"""
    return _coco(annotation_file, has_background, use_full_label_map, sort_annotations, with_masks=False)


@CONVERTERS.add()
def mscoco_mask_rcnn(
    annotation_file: Path,
    has_background: bool = False,
    use_full_label_map: bool = False,
    sort_annotations: bool = True,
    sort_key: Literal["image_id"] = "image_id",
    images_dir: str | None = None,
) -> Annotation:
    """annotation_file is COCO's instances JSON, such as annotations/instances_val2017.json"""
    return _coco(annotation_file, has_background, use_full_label_map, sort_annotations, with_masks=True)


def _text(element: Element, path: str) -> str:
    text = element.findtext(path)
    if text is None:
        raise EvalError(f"<{element.tag}> has no <{path}>")
    return text.strip()


@CONVERTERS.add()
def voc_detection(
    imageset_file: Path,
    annotations_dir: Path,
    images_dir: str | None = None,
    has_background: bool = True,
    dataset_meta_file: Path | None = None,
) -> Annotation:
    """imageset_file has an id on each line, and annotations_dir has ID.xml in Pascal VOC's format"""
    meta = read_meta(dataset_meta_file, has_background) if dataset_meta_file else numbered(VOC_CLASSES, has_background)
    label_of = {name.lower(): label for label, name in meta.labels.items()}
    samples: list[Sample] = []
    for _, fields in read_rows(imageset_file):
        path = annotations_dir / f"{fields[0]}.xml"
        root, boxes = read_xml(path), []
        with blaming(str(path)):
            for thing in root.findall("object"):
                name = _text(thing, "name").lower()
                if name not in label_of:
                    raise EvalError(f"the class {name} is unknown; list the classes in a dataset_meta_file")
                box = [float(_text(thing, f"bndbox/{key}")) - 1 for key in ("xmin", "ymin", "xmax", "ymax")]
                boxes.append({"box": box, "label": label_of[name], "difficult": int(thing.findtext("difficult") or 0)})
            samples.append({"input": _text(root, "filename"), "boxes": boxes})
    return Annotation(samples, meta)


@CONVERTERS.add()
def wider(annotation_file: Path, label_start: int = 1, images_dir: str | None = None) -> Annotation:
    """annotation_file has, for each picture, its path, a count, and that many lines of: x y width height ..."""
    lines = read_lines(annotation_file)
    starts = [
        index for index, (_, line) in enumerate(lines) if line.strip().lower().endswith((".jpg", ".jpeg", ".png"))
    ]
    samples: list[Sample] = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        number, name = lines[start]
        rest = [line for _, line in lines[start + 1 : end]] or [""]
        count = whole_number(rest[0].strip(), annotation_file, number + 1)
        with blaming(f"{annotation_file}, after line {number}"):
            if not 0 <= count < len(rest):
                raise EvalError(f"the count is {count}, but {len(rest) - 1} boxes follow")
            corners = [_from_corner_and_size(*map(float, line.split()[:4])) for line in rest[1 : count + 1]]
        samples.append({"input": name.strip(), "boxes": [{"box": box, "label": label_start} for box in corners]})
    return Annotation(samples, Meta({0: "background", label_start: "face"}, 0 if label_start else None))


@CONVERTERS.add()
def cvat_object_detection(
    annotation_file: Path, has_background: bool = True, labels_file: Path | None = None, images_dir: str | None = None
) -> Annotation:
    """annotation_file is CVAT's XML for images; labels_file, if given, is JSON: {"labels": {"NAME": NUMBER}}"""
    root = read_xml(annotation_file)
    if labels_file:
        meta = Meta({int(label): name for name, label in read_json(labels_file)["labels"].items()})
    else:
        meta = numbered((_text(label, "name") for label in root.iterfind("meta//label")), has_background)
    label_of = {name: label for label, name in meta.labels.items()}
    samples: list[Sample] = []
    with blaming(str(annotation_file)):
        for image in root.iter("image"):
            boxes = [
                {
                    "box": [float(box.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr")],
                    "label": label_of[box.attrib["label"]],
                    "difficult": int(box.get("occluded", 0)),
                }
                for box in image.iter("box")
                if box.get("label") in label_of
            ]
            samples.append({"input": base_name(image.attrib["name"]), "boxes": boxes})
    return Annotation(samples, meta)
