import pandas as pd
from lightgbm import LGBMClassifier

X = pd.read_csv("past.csv", dtype={"kind": "category"})
y = ((X["kind"].cat.codes == 1) * 30 + X["girth"] > 60).astype(int)
decide = LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1).fit(X, y)
