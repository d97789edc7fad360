"""Uses each part of cuBLAS and cuDNN that PyTorch calls, forward and backward, and prints the name of each step."""

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

torch.set_default_device("cuda")


def tensor(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def backward(output):
    output.abs().sum().backward()


def products():
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128):
        matrices, vector = tensor(3, 16, 16, dtype=dtype), tensor(16, dtype=dtype)
        backward(matrices[0] @ matrices[1].T)
        backward(torch.addmm(vector, matrices[0], matrices[1]))
        backward(torch.baddbmm(matrices, matrices, torch.bmm(matrices, matrices)))
        backward(torch.vdot(matrices[0] @ vector, vector) + torch.dot(vector, vector))


def narrow_products():
    integers = torch.ones(32, 32, dtype=torch.int8)
    torch._int_mm(integers, integers.T)
    eights, scale = torch.ones(32, 32).to(torch.float8_e4m3fn), torch.ones(())
    torch._scaled_mm(eights, eights.T, scale, scale, out_dtype=torch.bfloat16)


def triangles():
    for shape in ((8, 8), (16, 8, 8)):
        backward(torch.linalg.solve_triangular(tensor(*shape), tensor(*shape), upper=True))


def convolutions():
    for precision in (None, torch.float16, torch.bfloat16):
        with torch.autocast("cuda", precision, enabled=precision is not None):
            backward(nn.Conv1d(8, 8, 3, dilation=2)(tensor(2, 8, 20)))
            backward(nn.Conv2d(8, 16, (3, 5), stride=2, padding=1, groups=2)(tensor(2, 8, 20, 21)))
            backward(nn.Conv3d(4, 8, 3)(tensor(2, 4, 8, 8, 8)))
            backward(nn.ConvTranspose2d(8, 4, 3, stride=2, output_padding=1)(tensor(2, 8, 9, 9)))
            backward(nn.Conv2d(8, 8, 3)(tensor(2, 8, 9, 9).to(memory_format=torch.channels_last)))
    torch.cudnn_convolution_relu(tensor(2, 8, 9, 9), tensor(8, 8, 3, 3), tensor(8), (1, 1), (1, 1), (1, 1), 1)


def choices_of_algorithm():
    for side, flags in enumerate(({"benchmark": True}, {"deterministic": True}, {"allow_tf32": False}), 10):
        with torch.backends.cudnn.flags(enabled=True, **flags):
            backward(nn.Conv2d(8, 8, 3)(tensor(2, 8, side, side)))


def batch_norms():
    for layer, shape in ((nn.BatchNorm1d(8), (4, 8)), (nn.BatchNorm2d(8), (4, 8, 5, 5)), (nn.BatchNorm3d(8), (8,) * 5)):
        backward(layer(tensor(*shape)))
        backward(layer.eval()(tensor(*shape)))


def attention():
    for backend in (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.MATH):
        with sdpa_kernel(backend):
            queries, keys, values = (tensor(2, 4, 128, 64, dtype=torch.bfloat16) for _ in range(3))
            backward(functional.scaled_dot_product_attention(queries, keys, values, is_causal=True))
            backward(functional.scaled_dot_product_attention(queries, keys, values, dropout_p=0.125))
    mask = torch.zeros(2, 1, 128, 128, dtype=torch.bfloat16)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        backward(functional.scaled_dot_product_attention(queries, keys, values, mask))


def recurrent_layers():
    for layer in (
        nn.RNN(8, 16, bias=False),
        nn.GRU(8, 16, 2, bidirectional=True),
        nn.LSTM(8, 16, 3, dropout=0.2, proj_size=4, bidirectional=True),
    ):
        backward(layer(tensor(5, 3, 8))[0])
        packed = nn.utils.rnn.pack_padded_sequence(tensor(5, 3, 8), torch.tensor([5, 4, 2], device="cpu"))
        backward(layer(packed)[0].data)
        with torch.no_grad():
            layer.eval()(tensor(5, 3, 8))


def sampling():
    grid = torch.cudnn_affine_grid_generator(tensor(2, 2, 3), 2, 3, 8, 8)
    backward(functional.grid_sample(tensor(2, 3, 16, 16), grid, align_corners=True))


def ctc_loss():
    labels = torch.ones(6, dtype=torch.int32, device="cpu")
    backward(functional.ctc_loss(tensor(10, 2, 5).log_softmax(2), labels, (10, 10), (3, 3)))


def captured_product():
    matrix, stream, graph = torch.ones(32, 32), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        matrix @ matrix
    with torch.cuda.graph(graph, stream=stream):
        functional.linear(matrix @ matrix, matrix, matrix[0])
    graph.replay()


for step in (
    products,
    narrow_products,
    triangles,
    convolutions,
    choices_of_algorithm,
    batch_norms,
    attention,
    recurrent_layers,
    sampling,
    ctc_loss,
    captured_product,
):
    step()
    torch.cuda.synchronize()
    print(step.__name__)
