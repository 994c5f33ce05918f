"""Four stand-alone scripts as diffs: a line with + is only in the method, and one with - only in the script."""

HEADER = """
 import numpy as np, torch, torch.nn.functional as F
+from nodebench.models import register_method
"""
SCRIPTS = {
    "contrastive": """
 from sklearn.linear_model import LogisticRegression
 from torch_geometric.nn.models import GCN
 from torch_geometric.utils import dropout_edge
+@register_method("mine")
 def main(data, seed):
     torch.manual_seed(seed)
     encoder = GCN(data.num_features, 16, 2)
     optimizer = torch.optim.Adam(encoder.parameters(), 0.01)
     for epoch in range(10):
         a, b = (F.normalize(encoder(F.dropout(data.x, 0.2), dropout_edge(data.edge_index, 0.3)[0])) for _ in "ab")
         optimizer.zero_grad()
         F.cross_entropy(a @ b.T / 0.5, torch.arange(len(a))).backward()
         optimizer.step()
     z = encoder(data.x, data.edge_index).detach().numpy()
     probe = LogisticRegression().fit(z[data.train_mask], data.y[data.train_mask])
-    return probe.score(z[data.test_mask], data.y[data.test_mask])
+    return {"probabilities": probe.predict_proba(z)}
""",
    "teacher and student": """
 from torch_geometric.nn.models import GCN, MLP
 def accuracy(out, data, mask):
     return (out.argmax(1) == data.y)[mask].double().mean().item()
+@register_method("mine")
-def main(data, seed):
+def main(data, seed, evaluate):
     torch.manual_seed(seed)
     teacher, student = GCN(data.num_features, 16, 2, 2, dropout=0.5), MLP([data.num_features, 16, 2], dropout=0.1, norm=None)
     optimizer, best = torch.optim.Adam(teacher.parameters(), 0.1), 0
     for epoch in range(15):
         optimizer.zero_grad()
         F.cross_entropy(teacher.train()(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask]).backward()
         optimizer.step()
         out = teacher.eval()(data.x, data.edge_index).detach()
-        if (score := accuracy(out, data, data.val_mask)) > best:
+        if (score := evaluate(out, keep=False).score) > best:
             best, soft = score, out.softmax(1)
     optimizer, best = torch.optim.Adam(student.parameters(), 0.1), 0
     for epoch in range(15):
         optimizer.zero_grad()
         F.cross_entropy(student.train()(data.x), soft).backward()
         optimizer.step()
         out = student.eval()(data.x)
-        if (score := accuracy(out, data, data.val_mask)) > best:
-            best, test = score, accuracy(out, data, data.test_mask)
-    return test
+        evaluate(out)
""",
    "boosted trees": """
 import scipy.sparse as sp
 from sklearn.ensemble import GradientBoostingClassifier
+@register_method("mine")
-def main(data, seed):
+def main(data, seed, evaluate):
     x, y, train = data.x.numpy(), data.y.numpy(), data.train_mask.numpy()
     a = sp.csr_array((np.ones(data.num_edges), tuple(data.edge_index.numpy())), (len(x), len(x)))
     x, best = np.hstack([x, a @ x, a @ (a @ x)]), 0
     trees = GradientBoostingClassifier(n_estimators=10, subsample=0.5, random_state=seed).fit(x[train], y[train])
     for p in trees.staged_predict_proba(x):
-        if (score := (p.argmax(1) == y)[data.val_mask].mean()) > best:
-            best, test = score, (p.argmax(1) == y)[data.test_mask].mean()
-    return test
+        evaluate(p, probabilities=True)
""",
    "transformer": """
 from torch_geometric.utils import get_laplacian, to_dense_adj
+@register_method("mine")
-def main(data, seed):
+def main(data, seed, evaluate):
     torch.manual_seed(seed)
     index, weight = get_laplacian(data.edge_index, normalization="sym", num_nodes=data.num_nodes)
     pe = torch.linalg.eigh(to_dense_adj(index, edge_attr=weight)[0]).eigenvectors[:, 1:5]
     x, best = torch.cat([data.x, 10 * pe], 1), 0
     layer = torch.nn.TransformerEncoderLayer(16, 2, 32)
     model = torch.nn.Sequential(torch.nn.Linear(x.shape[1], 16), layer, torch.nn.Linear(16, 2))
     optimizer = torch.optim.Adam(model.parameters(), 0.005)
     for epoch in range(10):
         optimizer.zero_grad()
         F.cross_entropy(model.train()(x)[data.train_mask], data.y[data.train_mask]).backward()
         optimizer.step()
-        right = (model.eval()(x).argmax(1) == data.y).double()
-        if right[data.val_mask].mean() > best:
-            best, test = right[data.val_mask].mean(), right[data.test_mask].mean().item()
-    return test
+        evaluate(model.eval()(x))
""",
}


def version(name, sign):
    """The script with "-", and the method with "+"."""
    return "\n".join(line[1:] for line in (HEADER + SCRIPTS[name]).splitlines() if line[:1] in (" ", sign))


def added_lines(name):
    return sum(line.startswith("+") for line in (HEADER + SCRIPTS[name]).splitlines())
