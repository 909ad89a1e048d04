"""Bake scenes/assets/body.npz from the Anny body model.

    pip install anny pymeshlab rtree scikit-image trimesh
    python scripts/bake_body.py

The asset holds two evenly remeshed, watertight bodies, with their skin weights and
shape components, and a table of shapes over sex, age and build.
"""

from pathlib import Path

import anny
import numpy as np
import pymeshlab
import torch
import trimesh
from anny.shape_distribution import SimpleShapeDistribution
from scipy import ndimage
from skimage import measure

OUT = Path(__file__).parents[1] / "scenes" / "assets" / "body.npz"
EDGE_M = {"standard": 0.038, "fine": 0.0190}
AGES = [2, 4, 8, 11, 16, 18, 40, 64, 100]
BUILDS = [(0.0, 0.2), (0.5, 0.5), (1.0, 0.35), (1.0, 0.0)]  # Anny's (weight, muscle)
COMPONENTS = 14
VOXEL_M = 0.005

# Our bones in the order of scenes/skeleton.py, each with the bones of Anny's rig that it absorbs.
TRUNK = [["Hips", "LHipJoint", "RHipJoint"], ["LowerBack"], ["Spine"], ["Spine1"]]
HEAD = [["Neck", "Neck1"], ["Head"]]
KEYPOINTS = ["nose"] + [
    f"{side}_{joint}"
    for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    for side in ("left", "right")
]


def limbs(side):
    hand = [f"{side}Hand", f"{side[0]}Thumb", f"{side}FingerBase", f"{side}HandFinger1"]
    arm = [[side + name] for name in ("Shoulder", "Arm", "ForeArm")]
    return [*arm, hand, *([side + name] for name in ("UpLeg", "Leg", "Foot", "ToeBase"))]


BONES = TRUNK + HEAD + limbs("Left") + limbs("Right")


def sample_shape(model, population, gender, age, build):
    """Vertices, bone heads and keypoints at unit height, facing +x, with the soles at z = 0."""
    years = torch.tensor([age], dtype=torch.float64)
    anny_age = population.morphological_age_mapping.morphological_to_anny_age(years)
    phenotype = {"gender": gender, "age": float(anny_age), "height": 0.38}
    rest = model(phenotype_kwargs=phenotype | {"weight": build[0], "muscle": build[1]})
    vertices = rest["rest_vertices"]
    heads = rest["rest_bone_heads"][0, [model.bone_labels.index(b[0]) for b in BONES]]
    keypoints = anny.KeypointsRegressor.coco(model, KEYPOINTS)({"vertices": vertices})[0]
    points = torch.cat([vertices[0], heads, keypoints]).numpy()[:, [1, 0, 2]] * [-1, 1, 1]
    origin = [points[len(vertices[0]), 0], 0, points[:, 2].min()]
    return (points - origin) / np.ptp(points[:, 2])


def outer_surface(mesh, weights):
    """The body with the gaps between fingers and toes, and the head's cavities, filled."""
    grid = mesh.voxelized(VOXEL_M)
    solid = ndimage.binary_fill_holes(np.pad(grid.matrix, 8))
    corner = grid.translation - 8 * VOXEL_M
    ends = [i for i, b in enumerate(BONES) if b[0].endswith(("Hand", "ToeBase", "Head"))]
    near = np.zeros_like(solid)
    cells = (mesh.vertices[weights[:, ends].sum(1) > 0.5] - corner) / VOXEL_M
    near[tuple(cells.round().astype(int).T)] = True
    near = ndimage.distance_transform_edt(~near) < 5
    grown = ndimage.distance_transform_edt(~solid) <= 4
    solid = ndimage.binary_fill_holes(solid | (near & (ndimage.distance_transform_edt(grown) > 4)))
    field = ndimage.gaussian_filter(solid.astype(float), 1.0)
    vertices, faces, *_ = measure.marching_cubes(field, 0.6)
    pieces = trimesh.Trimesh(vertices * VOXEL_M + corner, faces).split()
    surface = max(pieces, key=lambda piece: piece.area)
    surface.fix_normals()
    return surface


def locate(mesh, points):
    """The corners of the faces nearest to `points`, and barycentric weights on them."""
    nearest, _, face = trimesh.proximity.closest_point(mesh, points)
    return mesh.faces[face], trimesh.triangles.points_to_barycentric(mesh.triangles[face], nearest)


def remesh(surface, original, weights, edge):
    """Even faces that straddle the original surface, so that limbs keep their girth.

    Remeshing eats whatever is thinner than a face. So forearms, hands and feet are
    inflated while it runs, and come out with smaller faces.
    """
    thin = [i for i, b in enumerate(BONES) if b[0].endswith(("ForeArm", "Hand", "Foot", "ToeBase"))]
    share = weights[original.kdtree.query(surface.vertices)[1]][:, thin].sum(1, keepdims=True)
    smooth = trimesh.smoothing.laplacian_calculation(surface).tocsr()
    push = share * surface.vertex_normals
    for _ in range(30):
        push = smooth @ push
    inflated = trimesh.Trimesh(surface.vertices + 0.35 * edge * push, surface.faces, process=False)
    meshes = pymeshlab.MeshSet()
    meshes.add_mesh(pymeshlab.Mesh(inflated.vertices, inflated.faces))
    for length in (edge / 2, edge):
        meshes.meshing_isotropic_explicit_remeshing(
            iterations=12,
            targetlen=pymeshlab.PureValue(length),
            featuredeg=180,
            maxsurfdist=pymeshlab.PureValue(edge / 4),
        )
    result = meshes.current_mesh()
    corners, mix = locate(inflated, result.vertex_matrix())
    deflated = np.einsum("vk,vkx->vx", mix, surface.vertices[corners])
    mesh = trimesh.Trimesh(deflated, result.face_matrix())
    mesh.fix_normals()
    # Deflating leaves thin limbs lumpy. Taubin's two steps smooth them without shrinking them.
    loose, mean = (
        np.einsum("vk,vkx->vx", mix, share[corners]),
        trimesh.smoothing.laplacian_calculation(mesh),
    )
    for step in (0.5, -0.53) * 6:
        mesh.vertices = mesh.vertices + step * loose * (mean @ mesh.vertices - mesh.vertices)
    for _ in range(4):
        middles = mesh.triangles.mean(1, keepdims=True) / 2 + mesh.triangles / 2
        nearest = trimesh.proximity.closest_point(original, middles.reshape(-1, 3))[0]
        gap = ((nearest.reshape(-1, 3, 3) - middles) * mesh.face_normals[:, None]).sum((1, 2)) / 3
        gap = mesh.faces_sparse @ gap.clip(-0.003, 0.004) / mesh.vertex_degree
        gap = trimesh.smoothing.laplacian_calculation(mesh) @ gap
        mesh = trimesh.Trimesh(mesh.vertices + 0.6 * gap[:, None] * mesh.vertex_normals, mesh.faces)
    assert mesh.is_volume
    assert mesh.euler_number == 2
    return mesh


def main():
    model = anny.Anny(rig="cmu_mb", topology="anny-noeyes-notongue", skinning_method="lbs")
    population = SimpleShapeDistribution(model)
    count = len(model.template_vertices)
    owner = np.array([[label in bone for bone in BONES] for label in model.bone_labels])
    weights = np.einsum(
        "vk,vkb->vb", model.vertex_bone_weights.numpy(), owner[model.vertex_bone_indices.numpy()]
    )
    shapes = np.array(
        [
            sample_shape(model, population, gender, age, build)
            for gender in (1.0, 0.0)
            for age in AGES
            for build in BUILDS
        ]
    )
    stature = 1.72
    template = sample_shape(model, population, 0.5, 30, BUILDS[1])
    original = trimesh.Trimesh(template[:count] * stature, model.faces.numpy(), process=False)
    area = np.append(original.faces_sparse @ original.area_faces, [1e-3] * (len(template) - count))
    left, spread, _ = np.linalg.svd(
        ((shapes - template) * np.sqrt(area)[:, None]).reshape(len(shapes), -1),
        full_matrices=False,
    )
    table = left[:, :COMPONENTS]
    components = np.einsum("sc,svx->cvx", table, shapes - template)
    error = stature * np.sqrt((spread[COMPONENTS:] ** 2).sum() / len(shapes) / area.sum())
    print(f"shape error {1e3 * error:.1f} mm")
    asset = {
        "ages": np.array(AGES, float),
        "table": table.reshape(2, len(AGES), len(BUILDS), COMPONENTS),
        "landmarks": np.concatenate([template[None], components])[:, count:],
    }
    surface = outer_surface(original, weights)
    for name, edge in EDGE_M.items():
        mesh = remesh(surface, original, weights, edge)
        corners, mix = locate(original, mesh.vertices)
        moves = np.einsum("vk,cvkx->cvx", mix, components[:, corners])
        asset[f"{name}_vertices"] = mesh.vertices / stature
        asset[f"{name}_components"] = moves.astype(np.float16)
        asset[f"{name}_weights"] = (
            np.einsum("vk,vkb->vb", mix, weights[corners]).clip(0).astype(np.float16)
        )
        asset[f"{name}_faces"] = mesh.faces.astype(np.uint16)
        print(
            f"{name}: {len(mesh.faces)} faces, area {mesh.area / original.area:.3f} and "
            f"volume {mesh.volume / original.volume:.3f} of the original, "
            f"longest edge {100 * mesh.edges_unique_length.max():.1f} cm"
        )
    single = {k: v.astype(np.float32) if v.dtype == float else v for k, v in asset.items()}
    np.savez_compressed(OUT, **single)


if __name__ == "__main__":
    main()
