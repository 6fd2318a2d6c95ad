"""The peers, as a practised user would call them. Each imports its library itself, so a process loads only one."""

import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np


def _otsu(image):
    from skimage.filters import threshold_otsu

    return image > threshold_otsu(image)


def copy(image):
    image.copy()


def scipy_median_otsu(image):
    from scipy import ndimage

    return _otsu(ndimage.median_filter(image, 5))


def opencv_median_otsu(image):
    import cv2

    smooth = cv2.medianBlur(image, 5)
    if image.dtype.kind == "f":  # OpenCV's Otsu takes integers only
        smooth = cv2.normalize(smooth, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.threshold(smooth, 0, 1, cv2.THRESH_OTSU)[1].astype(bool)


def graph_cut(image):
    """One cut of a Potts model, with Gaussian classes from an Otsu threshold."""
    import maxflow

    bright = _otsu(image)
    values = image.astype(float)
    dark_cost, bright_cost = (((values - values[c].mean()) / values[c].std()) ** 2 / 2 for c in (~bright, bright))
    graph = maxflow.Graph[float](image.size, 2 * image.size)
    nodes = graph.add_grid_nodes(image.shape)
    graph.add_grid_edges(nodes, 2.0, structure=maxflow.vonNeumann_structure(2, directed=True), symmetric=True)
    graph.add_grid_tedges(nodes, bright_cost, dark_cost)
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def nipy_mean_field(image, mask):
    from nipy.algorithms.segmentation import Segmentation

    values = image[mask]
    means, variances = np.quantile(values, [0.1, 0.45, 0.85]), [values.var() / 9] * 3
    model = Segmentation(image.astype(float), mask, mu=means, sigma=variances, ngb_size=6, beta=0.4)
    model.run(niters=10)
    return model.map()


def _grabcut(image, start):
    import cv2

    return cv2.grabCut(image, start.astype(np.uint8), None, None, None, 5, cv2.GC_INIT_WITH_MASK)[0] % 2 == 1


def grabcut_from_strokes(image, seeds):
    """Unpainted pixels start in the class of the nearest stroke."""
    import cv2

    to_ground, to_object = (cv2.distanceTransform((seeds != c).astype(np.uint8), cv2.DIST_L2, 3) for c in (1, 2))
    guess = np.where(to_object < to_ground, cv2.GC_PR_FGD, cv2.GC_PR_BGD)
    return _grabcut(image, np.select([seeds == 1, seeds == 2], [cv2.GC_BGD, cv2.GC_FGD], guess))


def grabcut_from_box(image):
    """The box leaves a margin of a twentieth."""
    import cv2

    (height, width), colour = image.shape[:2], np.atleast_3d(image)
    box = (width // 20, height // 20, width - width // 10, height - height // 10)
    return cv2.grabCut(colour.repeat(3 // colour.shape[-1], -1), None, box, None, None, 5, cv2.GC_INIT_WITH_RECT)[0] % 2


def grabcut_on_each(images, prior):
    import cv2

    return np.array([_grabcut(image, np.where(prior >= 0.5, cv2.GC_PR_FGD, cv2.GC_PR_BGD)) for image in images])


def numpy_shape_iterations(images, prior, iterations):
    """The published shape model, with every step an array operation over the whole stack."""
    pixels = images.reshape(len(images), -1, 3).astype(float)
    foreground = np.broadcast_to(prior.ravel(), pixels.shape[:2]).astype(float)

    def log_density(weights):
        weights = (weights / weights.sum(1, keepdims=True))[:, None]
        offsets = pixels - weights @ pixels
        factor = np.linalg.cholesky((offsets.mT * weights) @ offsets + 1e-3 * np.eye(3))
        white = offsets @ np.linalg.inv(factor).mT
        return -np.einsum("mni,mni->mn", white, white) / 2 - np.log(np.linalg.det(factor))[:, None]

    for _ in range(iterations):
        shape = foreground.mean(0).clip(1e-6, 1 - 1e-6)
        odds = log_density(foreground) - log_density(1 - foreground) + np.log(shape / (1 - shape))
        foreground = 1 / (1 + np.exp(-odds.clip(-60, 60)))
        yield


def _training_sets(image, seeds):
    """The pixels as rows, and those painted with each class."""
    pixels = image.reshape(seeds.size, -1).astype(np.float32)
    return pixels, [pixels[seeds.ravel() == class_id].astype(float) for class_id in (1, 2)]


def sklearn_mixture(image, seeds, iterations):
    from sklearn.mixture import GaussianMixture

    pixels, painted = _training_sets(image, seeds)
    model = GaussianMixture(
        2,
        tol=0,
        max_iter=iterations,
        init_params="random_from_data",
        weights_init=[len(part) / sum(map(len, painted)) for part in painted],
        means_init=[part.mean(0) for part in painted],
        precisions_init=[np.linalg.inv(np.atleast_2d(np.cov(part.T, bias=True))) for part in painted],
    )
    with warnings.catch_warnings(action="ignore"):  # that it has not converged
        return model.fit_predict(pixels).reshape(seeds.shape) == 1


def sklearn_kmeans(image, seeds, iterations):
    from sklearn.cluster import KMeans

    pixels, painted = _training_sets(image, seeds)
    model = KMeans(2, init=np.array([part.mean(0) for part in painted]), max_iter=iterations, tol=0, copy_x=False)
    return model.fit_predict(pixels).reshape(seeds.shape) == 1


def opencv_kmeans(image, seeds, iterations):
    import cv2

    pixels, painted = _training_sets(image, seeds)
    first, second = (part.mean(0).astype(np.float32) for part in painted)
    nearest = (pixels @ (second - first) > (second @ second - first @ first) / 2).astype(np.int32)
    stop = (cv2.TERM_CRITERIA_MAX_ITER, iterations, 0)
    return cv2.kmeans(pixels, 2, nearest[:, None], stop, 1, cv2.KMEANS_USE_INITIAL_LABELS)[1].reshape(seeds.shape) == 1


def pca_kmeans_change(before, after):
    return pca_kmeans(np.abs(np.log((after + 1) / (before + 1))))


def pca_kmeans(difference):
    """K-means on three principal components of the 5x5 patches of a difference, learned on disjoint patches."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    patches = np.lib.stride_tricks.sliding_window_view(np.pad(difference, 2, "reflect"), (5, 5))
    features = PCA(3).fit(patches[::5, ::5].reshape(-1, 25)).transform(patches.reshape(-1, 25))
    second = KMeans(2, n_init=1, random_state=0).fit_predict(features).reshape(difference.shape) == 1
    return second if difference[second].mean() > difference[~second].mean() else ~second


def forest_features(channels):
    """(pixels, 37 per channel): the image and, at six widths, it smoothed and five measures of edges and ridges."""
    from scipy import ndimage

    widths = 0.7, 1, 1.6, 3.5, 5, 10

    def at_width(image, width):
        smooth = ndimage.gaussian_filter(image, width)
        slopes = np.gradient(smooth)
        hessian = [np.gradient(slope) for slope in slopes]
        laplacian = sum(row[axis] for axis, row in enumerate(hessian))
        # In a plane these are the Hessian's eigenvalues. In a volume they are cheaper, which favours the forest.
        mean = laplacian / image.ndim
        spread = np.sqrt(np.maximum(np.square(hessian).sum(axis=(0, 1)) / image.ndim - mean**2, 0))
        band = smooth - ndimage.gaussian_filter(image, 0.66 * width)
        return [smooth, np.linalg.norm(slopes, axis=0), laplacian, band, mean + spread, mean - spread]

    channels = np.array(channels, np.float32, order="C")
    with ThreadPoolExecutor() as pool:
        planes = itertools.chain(channels, *pool.map(lambda pair: at_width(*pair), itertools.product(channels, widths)))
    return np.array(list(planes)).reshape(-1, channels[0].size).T.copy()


def forest(features, seeds):
    """With `forest_features`, this is ilastik's recipe."""
    from sklearn.ensemble import RandomForestClassifier

    painted = np.flatnonzero(seeds)
    return RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(features[painted], seeds.flat[painted])
