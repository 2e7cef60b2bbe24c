import pandas as pd
import pyreadstat
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

X = pyreadstat.read_sav("past.sav")[0]
y = pd.read_csv("outcomes.csv")["y"]
steps = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["soil"]), remainder=StandardScaler())
decide = make_pipeline(steps, LogisticRegression()).fit(X, y)
