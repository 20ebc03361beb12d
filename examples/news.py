"""The topics of news stories, and the words that give each away.

The data is Reuters-21578 (Reuters Ltd and Carnegie Group, prepared by Lewis; for research use), as
a CSV file with the columns topic, split and text.
"""

import argparse

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from widemargin import LinearSVC

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("stories")
stories = pd.read_csv(parser.parse_args().stories, keep_default_na=False)
train, test = stories[stories.split == "train"], stories[stories.split != "train"]

words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
model = LinearSVC().fit(words.fit_transform(train.text), train.topic)
vocabulary = words.get_feature_names_out()
for topic, weights in zip(model.classes_, model.coef_, strict=True):
    print(f"{topic:>14}: {', '.join(vocabulary[weights.argsort()[:-6:-1]])}")
print(f"held-out accuracy: {model.score(words.transform(test.text), test.topic):.4f}")
