"""Tiny ONNX files with the inputs and outputs of real exports, and answers that are known."""

import cv2
import numpy as np
import onnx
from onnx import helper, numpy_helper

from resight.samples.mosaics import sample_mosaics

HEIGHT, WIDTH = 96, 128


def write_model(path, signature, body, constants=None, *, opset=17, metadata=None, **saving):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> g {signature} {{{body}}}')
    for name, values in (constants or {}).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path, **saving)
    return path


def write_detector(path, *tables, size=f"{HEIGHT},{WIDTH}", **options):
    """Returns each table, N×columns, whatever it is shown."""
    names = [f"out{place}" for place in range(len(tables))]
    outputs = ", ".join(f"float[B,?,?] {name}" for name in names)
    body = """peak = GlobalMaxPool(images)  flat = Flatten(peak)
              row = MatMul(flat, zeros)  none = Transpose<perm=[1,0,2]>(row)"""
    body += "".join(f" {name} = Add(none, {name}_table)" for name in names)
    constants = {f"{name}_table": np.float32(table) for name, table in zip(names, tables, strict=True)}
    constants["zeros"] = np.zeros((1, 3, 1), np.float32)
    return write_model(path, f"(float[B,3,{size}] images) => ({outputs})", body, constants, **options)


def write_colour_meter(path, *, batch="B", shape=(-1, 3), kind="float", **options):
    """An embedder whose vector is the mean of each channel, as it receives them."""
    body = "mean = GlobalAveragePool(pictures) flat = Reshape(mean, shape) vectors = MatMul(flat, same)"
    constants = {"shape": np.int64(shape), "same": np.eye(3, dtype="f2" if kind == "float16" else "f4")}
    signature = f"({kind}[{batch},3,16,8] pictures) => ({kind}[{batch},3] vectors)"
    return write_model(path, signature, body, constants, **options)


def write_memorising_detector(path, *, classes=("person",), sharpness=1e-4):
    """A decoded YOLOX that knows the mosaics as BGR 0–255, and loses confidence as its input strays."""
    mosaics, cells = sample_mosaics("person"), 12 * 16 + 6 * 8 + 3 * 4
    tables = np.zeros((len(mosaics), cells, 5 + len(classes)), np.float32)
    tables[..., 0] = WIDTH
    known = np.full((len(mosaics), HEIGHT, WIDTH, 3), 114, np.float32)
    for table, canvas, mosaic in zip(tables, known, mosaics, strict=True):
        canvas[:72] = cv2.resize(mosaic.picture, (WIDTH, 72))[..., ::-1]
        near, far = np.split(mosaic.boxes * [WIDTH, 72, WIDTH, 72], 2, axis=1)
        table[: len(near), :6] = np.hstack([(near + far) / 2, far - near, np.full_like(near, 0.99)])
    body = """
        offset = Sub(images, known)  squares = Mul(offset, offset)
        distance = ReduceMean<axes=[1,2,3], keepdims=0>(squares)
        nearest = ArgMin(distance)  table = Gather(tables, nearest)  least = ReduceMin(distance)
        doubt = Mul(least, rates)  trust = Exp(doubt)  output = Mul(table, trust)"""
    rates = np.float32(np.arange(tables.shape[2]) == 4) * -sharpness
    constants = {"known": known.transpose(0, 3, 1, 2), "tables": tables, "rates": rates}
    return write_model(
        path, f"(float[1,3,{HEIGHT},{WIDTH}] images) => (float[1,?,?] output)", body, constants
    )


def write_stripe_embedder(path):
    """Describes a crop by the lightness of its middle, from head to foot. Pixels below 0–255 drown."""
    body = """
        bands = Conv<strides=[4,12]>(input, middle)  mean = GlobalAveragePool(bands)
        contrast = Sub(bands, mean)  lifted = Add(contrast, floor)  output = Flatten(lifted)"""
    middle = np.zeros((1, 3, 4, 12), np.float32)
    middle[..., 4:8] = 1 / 48
    constants = {"middle": middle, "floor": np.float32(20)}
    return write_model(path, "(float[B,3,32,12] input) => (float[B,8] output)", body, constants)
