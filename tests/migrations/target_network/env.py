import numpy as np


class Walk:
    def reset(self):
        self.s = np.random.uniform(-0.5, 0.5, 4).astype(np.float32)
        self.t = 0
        return self.s

    def step(self, a):
        self.t += 1
        self.s = (np.roll(self.s, 1) * 0.9 + (0.1 if a else -0.1)).astype(np.float32)
        return self.s, float(1 - abs(self.s.sum())), self.t == 20
