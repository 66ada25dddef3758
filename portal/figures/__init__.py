"""Figures that read a whole history: counted at once in a small organization, and by a worker in a large one."""
