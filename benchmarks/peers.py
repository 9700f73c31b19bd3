"""What one would use without this project. Each search gives the 10 nearest distances, (queries, 10)."""

import faiss
import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors
from transformers import AutoModel

K = 10


def faiss_flat(bank: np.ndarray, queries: np.ndarray) -> np.ndarray:
    index = faiss.IndexFlatL2(bank.shape[1])
    index.add(bank)
    return np.sqrt(index.search(queries, K)[0].clip(0))


def scikit_learn(bank: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return NearestNeighbors(n_neighbors=K, algorithm="brute").fit(bank).kneighbors(queries)[0]


def torch_cdist(bank: np.ndarray, queries: np.ndarray) -> np.ndarray:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    rows, parts = torch.as_tensor(bank, device=device), torch.as_tensor(queries, device=device).split(1024)
    return torch.cat([torch.cdist(part, rows).topk(K, largest=False).values for part in parts]).cpu().numpy()


def in_float64(bank: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return torch_cdist(bank.astype(np.float64), queries.astype(np.float64))


SEARCHES = {"FAISS flat": faiss_flat, "scikit-learn": scikit_learn, "torch.cdist": torch_cdist}


class Transformers:
    """DINOv2-base in float32. It is spared reading the scans and writing the tokens."""

    def __init__(self) -> None:
        self._model = AutoModel.from_pretrained("facebook/dinov2-base").eval()
        self._mean, self._std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        """Unit tokens (blocks, pictures, patches, width) of grey pictures from 0 to 1."""
        found = []
        for batch in torch.as_tensor(pictures)[:, None].split(8):
            states = self._model((batch - self._mean) / self._std, output_hidden_states=True).hidden_states
            tokens = self._model.layernorm(torch.stack(states[1:])[:, :, 1:])
            found.append(torch.nn.functional.normalize(tokens, dim=-1))
        return torch.cat(found, dim=1).numpy()
