"""What the tests of `graph` share."""

import json


def shapes(graph):
    """Each layer's output shapes, by the layer's name."""
    return {
        layer["name"]: [port["shape"] for port in layer["outputs"]] for layer in graph["layers"]
    }


def macs(graph):
    return {layer["name"]: layer["macs"] for layer in graph["layers"] if layer["macs"] != 0}


def acl(im, *args):
    """The entries of the numbered form as (kind, fields), after checking the numbers."""
    document = json.loads(im("graph", *args, "--format", "acl").stdout)
    assert list(document) == [str(i + 1) for i in range(len(document))]
    assert all(len(entry) == 1 for entry in document.values())
    return [next(iter(entry.items())) for entry in document.values()]


def small_network_entries(layout):
    """Of the network that each format's test writes in its own way."""
    return [
        (
            "InputLayer",
            {
                "input_width": 12,
                "input_height": 9,
                "input_channels": 4,
                "input_batch_size": 1,
                "input_dtype": "float32",
                "input_layout": layout,
            },
        ),
        (
            "ConvolutionLayer",
            {
                "conv_width": 5,
                "conv_height": 3,
                "ofm": 6,
                "conv_info": [1, 2, 2, 1],
                "num_groups": 2,
            },
        ),
        ("ActivationLayer", {"activation_type": "RELU"}),
        ("PoolingLayer", {"pool_type": "MAX", "pool_size": 2, "pad_stride_info": [2, 2, 0, 0]}),
        ("FullyConnectedLayer", {"num_outputs": 7}),
        ("SoftmaxLayer", {"beta": 1.0}),
    ]


# The convolution gives 6 x 5 x 12, and the pool 6 x 2 x 6.
SMALL_NETWORK_PARAMETERS = 6 * 2 * 3 * 5 + 6 + 72 * 7 + 7
SMALL_NETWORK_MACS = 6 * 5 * 12 * 2 * 3 * 5 + 72 * 7


def check_small_network(im, path, layout):
    graph = im.json("graph", path)
    assert (graph["parameters"], graph["macs"]) == (SMALL_NETWORK_PARAMETERS, SMALL_NETWORK_MACS)
    assert graph["parameters_complete"] and graph["macs_complete"]
    assert [port["shape"] for port in graph["outputs"]] == [[1, 7]]
    products = [layer["bytes"] for layer in graph["layers"] if layer["macs"]]
    # Input, weights and output, in float32. IR adds each bias in a layer of its own.
    biased = path.suffix != ".xml"
    assert products == [4 * (432 + 180 + 6 * biased + 360), 4 * (72 + 504 + 7 * biased + 7)]
    assert acl(im, path) == small_network_entries(layout)


def check_cuts_are_refused(im, path, keep=1.0):
    """`keep` is the share of the file that matters."""
    whole = path.read_bytes()
    cut = path.with_name(f"cut{path.suffix}")
    for share in (0.3, 0.6, 0.95):
        cut.write_bytes(whole[: int(len(whole) * keep * share)])
        message = im("graph", cut, status=1).stderr
        assert cut.name in message and "cut" in message.replace(cut.name, "")
