"""Train on one heartbeat file and classify another.

python scripts/classify_heartbeats.py train.csv test.csv
"""

import sys

import pandas as pd

import tsclf

training, new = (tsclf.read(path) for path in sys.argv[1:3])

model = tsclf.SignalClassifier().fit(training, training.labels)
model.save("heartbeats.tsclf")

predictions = pd.Series(model.predict(new), index=new.ids, name="prediction")
if new.labels is None:
    print(predictions.value_counts())
else:
    print(pd.crosstab(new.labels, predictions, rownames=["label"]))
    print(f"{(predictions != new.labels).sum():,} errors in {len(new):,} beats")
