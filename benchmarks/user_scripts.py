"""What a user of scikit-learn would write in place of each job: python user_scripts.py JOB ARGUMENT...

Each reads the job's input, and writes the main table. None gives a guarantee or a report.
Imports are inside the functions, so that a script pays only for what it uses.
"""

import pickle
import sys
from pathlib import Path
from typing import Any


def train(file: str, target: str) -> None:
    from sklearn.ensemble import HistGradientBoostingClassifier

    _fit_and_score(HistGradientBoostingClassifier(random_state=0), file, target)


def regress(file: str, target: str) -> None:
    from sklearn.ensemble import HistGradientBoostingRegressor

    _fit_and_score(HistGradientBoostingRegressor(random_state=0), file, target)


def train_images(folder: str) -> None:
    import numpy as np
    from skimage.feature import hog
    from skimage.io import imread
    from sklearn.model_selection import train_test_split
    from sklearn.svm import SVC

    paths = sorted(Path(folder).glob("*/*.png"))
    rows = np.array([hog(imread(path), pixels_per_cell=(4, 4), cells_per_block=(2, 2)) for path in paths])
    X, X_test, y, y_test = train_test_split(rows, [path.parent.name for path in paths], random_state=0)
    print(SVC().fit(X, y).score(X_test, y_test))


def predict(file: str, target: str) -> None:
    import pandas as pd

    model = pickle.loads(Path("trees.pickle").read_bytes())
    probabilities = model.predict_proba(_features(file, target)[0])
    answers = {"prediction": model.classes_[probabilities.argmax(1)], "probability": probabilities.max(1)}
    pd.DataFrame(answers).to_csv("answers.csv")


def certify(file: str, target: str) -> None:
    model = pickle.loads(Path("trees.pickle").read_bytes())
    X, y = _features(file, target)
    _print_error_limit(model.predict(X) != y)


def audit(file: str) -> None:
    import pandas as pd

    table = pd.read_csv(file)
    wrong = table["label"] != table["guess"]
    _print_error_limit(wrong)
    table[wrong].to_csv("answers.csv")


def cluster(file: str, k: str) -> None:
    import pandas as pd
    from sklearn.cluster import SpectralClustering

    # The default solver takes minutes on the larger inputs.
    model = SpectralClustering(int(k), affinity="nearest_neighbors", eigen_solver="lobpcg", random_state=0)
    pd.Series(model.fit_predict(_numbers(file))).to_csv("answers.csv")


def spectrum(file: str) -> None:
    import pandas as pd
    from sklearn.decomposition import PCA

    pd.DataFrame(PCA(10).fit_transform(_numbers(file))).to_csv("answers.csv")


def kernel_spectrum(file: str) -> None:
    import pandas as pd
    from sklearn.decomposition import KernelPCA

    model = KernelPCA(10, kernel="rbf", eigen_solver="arpack", random_state=0)
    pd.DataFrame(model.fit_transform(_numbers(file))).to_csv("answers.csv")


def segment(file: str, k: str) -> None:
    import numpy as np
    from PIL import Image
    from sklearn.cluster import KMeans

    photo = np.asarray(Image.open(file))
    regions = KMeans(int(k), random_state=0).fit_predict(photo.reshape(-1, 3).astype(np.float32))
    Image.fromarray(regions.reshape(photo.shape[:2]).astype(np.uint8)).save("regions.png")


def _numbers(file: str) -> Any:
    import numpy as np
    import pandas as pd

    return np.load(file) if file.endswith(".npy") else pd.read_csv(file).select_dtypes("number")


def _features(file: str, target: str) -> tuple[Any, Any]:
    """The columns that trees can use, with text as categories, and the target."""
    import pandas as pd

    table = pd.read_csv(file, na_values=" ")
    y = table.pop(target)
    text = table.select_dtypes(exclude="number")
    # The trees take at most 255 levels. Such a column is an identifier.
    levels = text.loc[:, text.nunique() <= 255].astype("category")
    return table.select_dtypes("number").join(levels), y


def _fit_and_score(model: Any, file: str, target: str) -> None:
    from sklearn.model_selection import train_test_split

    X, X_test, y, y_test = train_test_split(*_features(file, target), random_state=0)
    print(model.fit(X, y).score(X_test, y_test))
    Path("trees.pickle").write_bytes(pickle.dumps(model))


def _print_error_limit(wrong: Any) -> None:
    from scipy.stats import binomtest

    print(binomtest(int(wrong.sum()), len(wrong), alternative="less").proportion_ci().high)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
