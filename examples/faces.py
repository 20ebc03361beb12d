"""Finding a face in a photograph, with a sliding window; and perhaps telling faces apart.

The 100 faces and 100 other patches are from Labeled Faces in the Wild (Huang, Ramesh, Berg and
Learned-Miller), and the photograph of Eileen Collins is NASA's. All come with scikit-image. The
faces to tell apart are AT&T Laboratories Cambridge's, as an .npz file of `images` and `person`.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from skimage import color, data, feature, transform, util
from sklearn.model_selection import train_test_split

from widemargin import SVC, SearchCV

SIDE = 25


def described(patches):
    """By the directions of their edges, which light and shade hardly change."""
    options = {"orientations": 8, "pixels_per_cell": (6, 6), "cells_per_block": (2, 2)}
    return np.array([feature.hog(patch, **options) for patch in patches])


def windows(image, sizes, step):
    """Each window's left, top and size in the image, and its patch."""
    boxes, patches = [], []
    for size in sizes:
        small = transform.rescale(image, SIDE / size, anti_aliasing=True)
        views = util.view_as_windows(small, SIDE, step)
        for row, column in np.ndindex(views.shape[:2]):
            boxes.append(np.array([column * step, row * step, SIDE]) * size / SIDE)
            patches.append(views[row, column])
    return boxes, patches


def detect(output):
    patches, is_face = data.lfw_subset(), np.arange(200) < 100
    patches, test, is_face, test_is_face = train_test_split(patches, is_face, random_state=0)
    # Nearly every window of a photograph is not a face, so the model must see many such.
    scenery = [color.rgb2gray(data.coffee()), color.rgb2gray(data.rocket()), data.page() / 255]
    others = [patch for image in scenery for patch in windows(image, [50, 100], 6)[1]]
    X = described([*patches, *patches[:, :, ::-1], *others])
    model = SVC(C=10).fit(X, [*is_face, *is_face, *[False] * len(others)])
    print(f"held-out accuracy: {model.score(described(test), test_is_face):.4f}")

    photograph = data.astronaut()
    boxes, patches = windows(color.rgb2gray(photograph), [80, 100, 125], 2)
    distances = model.distance(described(patches))
    left, top, size = boxes[distances.argmax()]
    print(f"{len(boxes):,} windows; the face is at ({left + size / 2:.0f}, {top + size / 2:.0f})")
    ax = Figure().add_subplot()
    ax.imshow(photograph)
    ax.add_patch(Rectangle((left, top), size, size, fill=False, color="lime", linewidth=2))
    ax.figure.savefig(output)


def recognise(path):
    with np.load(path) as arrays:
        X, y = arrays["images"].reshape(400, -1).astype(float), arrays["person"]
    is_test = np.arange(400) % 10 >= 7
    search = SearchCV(SVC()).fit(X[~is_test], y[~is_test])
    print(f"40 people, held-out accuracy: {search.score(X[is_test], y[is_test]):.4f}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("people", nargs="?", help="faces to tell apart")
parser.add_argument("-o", "--output", default="face.png")
arguments = parser.parse_args()
detect(arguments.output)
if arguments.people:
    recognise(arguments.people)
