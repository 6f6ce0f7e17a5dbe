# Arrays are DLPack capsules, or objects that export one.
# `queue` is the number of threads for arrays on the CPU, and the CUDA stream for arrays on a GPU.

CUDA_ARCHITECTURES: str
HOW_TO_GET_CUDA: str
MAX_SHORT_RANK_LENGTH: int
VECTOR_INSTRUCTIONS: str

def efdm_forward(
    x: object, partner: object, weight: object, out: object, ranks: object, workspace: object, queue: int
) -> None: ...
def efdm_backward(
    x: object, partner: object, weight: object, out: object, ranks: object, workspace: object, queue: int
) -> None: ...
def efdm_workspace_bytes(images: int, channels: int, length: int, /) -> int: ...
def check_partners() -> None: ...
def triplet_forward(
    embeddings: object, labels: object, margin: float, loss: object, triplets: object, queue: int, /
) -> None: ...
def triplet_backward(
    embeddings: object, triplets: object, loss_gradient: object, out: object, queue: int, /
) -> None: ...
