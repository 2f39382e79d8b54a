"""Loads a .glb with trimesh and with assimp, and checks that each finds all that the file says it has."""

import ctypes
import ctypes.util
import sys
from pathlib import Path

import pytest
import trimesh

VALIDATE_DATA_STRUCTURE = 0x400


class AssimpMesh(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint) for name in ("types", "vertices", "faces")]


class AssimpScene(ctypes.Structure):
    _fields_ = (
        ("flags", ctypes.c_uint),
        ("root", ctypes.c_void_p),
        ("mesh_count", ctypes.c_uint),
        ("meshes", ctypes.POINTER(ctypes.POINTER(AssimpMesh))),
        ("material_count", ctypes.c_uint),
        ("materials", ctypes.c_void_p),
        ("animation_count", ctypes.c_uint),
    )


def placed_meshes(glb):
    nodes = list(glb["scenes"][0]["nodes"])
    for index in nodes:
        nodes += glb["nodes"][index].get("children", [])
    return [glb["nodes"][index]["mesh"] for index in nodes if "mesh" in glb["nodes"][index]]


def check_trimesh_reads(path, glb):
    scene = trimesh.load_scene(path, process=False)
    shown = [scene.geometry[scene.graph[node][1]] for node in scene.graph.nodes_geometry]
    assert sum(len(mesh.faces) for mesh in shown) == sum(map(glb.triangles, placed_meshes(glb)))
    assert sum(len(mesh.faces) for mesh in scene.geometry.values()) == sum(
        map(glb.triangles, range(len(glb["meshes"])))
    )


def check_assimp_reads(path, glb):
    library = next(Path(sys.prefix).glob("lib/libassimp.so"), None) or ctypes.util.find_library("assimp")
    if library is None:
        pytest.skip("assimp is not installed")
    assimp = ctypes.CDLL(library)
    assimp.aiImportFile.restype, assimp.aiGetErrorString.restype = ctypes.POINTER(AssimpScene), ctypes.c_char_p
    loaded = assimp.aiImportFile(path.encode(), VALIDATE_DATA_STRUCTURE)
    assert loaded, assimp.aiGetErrorString()
    scene = loaded.contents
    found = sum(mesh.contents.faces for mesh in scene.meshes[: scene.mesh_count]), scene.animation_count
    assimp.aiReleaseImport(loaded)
    assert found == (sum(map(glb.triangles, set(placed_meshes(glb)))), len(glb["animations"]))
