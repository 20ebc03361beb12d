"""Handwritten digits, with the kernel and its settings chosen automatically.

The data is Alpaydin and Kaynak's 8 x 8 digits (UCI), which comes with scikit-learn.
"""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from widemargin import SVC, SearchCV

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X / 16, y, stratify=y, random_state=0)
search = SearchCV(SVC()).fit(X, y)
print(search.best_params_)
print(search.best_estimator_.explain(X_test[0]))
print(f"held-out accuracy: {search.score(X_test, y_test):.4f}")
