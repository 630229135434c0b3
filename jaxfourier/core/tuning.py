"""Every value that the searches were tuned on. None bears on a guarantee, only on what a run costs and finds.

`python -m experiments.ablations` shows what the heuristics among them are worth.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # Growth.
    junta: int = 16  # every set of so many influential variables is scored: a tree with 16 leaves reads 15
    detour_terms: int = 64  # held sets from which growth looks two variables away, where a tree's terms cancel
    detour_guesses: int = 1 << 18  # the most guesses that detours make, so that their cost does not grow with n
    every_pair_up_to: int = 256  # inputs, for `km` to score all sets of two; beyond, decoding is cheaper
    # The squared mean of the cosets' votes over their mean square. A set that merely shares buckets with heavy sets
    # in two cosets reaches 0.5. A true set whose subcube one coset happens to miss reaches 0.75.
    agreement: float = 0.73

    # Decoding.
    guessed_degree: int = 8  # of the code, without a hint: the depth of a balanced tree with 256 leaves
    peak_margin: float = 0.5  # standard errors above the noise ceiling, which pure noise passes once in about 50

    # The default plan.
    widest: float = 0.5  # of the Huber loss while searching: wide enough to be smooth, narrow enough to clip flips
    narrowing: float = 4  # at each stage after the search; a larger jump needs more steps than it saves
    momentum: float = 0.6  # Nesterov's, for a condition number of about 16
    fit_steps: int = 7  # at the widest loss, where they leave less error than the samples do; twice that when narrow
    keep_above: float = 2.5  # standard errors; below the bar for entering, so that sets do not come and go
    points_per_term: int = 8  # on each coset; with fewer, the fit is to the pool and not to the function
    points_per_eps: int = 8  # so that a region of mass eps is met
    stall_gain: float = 1 / 40  # of eps: a step that lowers the loss by less has stalled
    tries_per_peak: int = 4  # two lengths, each with the code and without
    rival_coefficient: float = 2  # over t: the size of the terms of a balanced tree, whose spectrum is the flattest

    # `km`. With few answers it pays to guess boldly, since each true set opens the way to more. With many, a false
    # set only makes the proof dearer. Pairs are for `few_answers` and for `many_answers`.
    few_answers: int = 1024
    many_answers: int = 4096
    stay_above: tuple[float, float] = (3.0, 4.0)  # standard errors
    entry_bar: tuple[float, float] = (0.9, 1.0)  # of what noise alone reaches
    contradicted_above: float = 5.0  # standard errors between a decoded coefficient and the fit's
    answers_per_term: int = 3  # with fewer, least squares explains anything
    worthwhile_growth: int = 24  # growth goes on while it adds one term for this many
    first_sample: int = 64  # enough to tell a constant
    first_probe: int = 256  # buckets: room for the few dozen sets that a first decoding can read
    proof_share: float = 3  # a proof may cost this multiple of the queries so far, so failures cost a bounded share
    decoding_share: float = 2  # the same for decoding
    clear_peak: float = 8  # standard errors, for a peak to be decoded at any price when the budget is half gone
    buckets_per_set: int = 8  # in a follow-up probe, so that seven sets in eight are alone
    buckets_per_noise: int = 32  # times the noise over a set's energy: its bucket then stands above the ceiling

    def guesses_kept(self, capacity: int) -> int:
        """The most sets that one growth adds to a polynomial with so many slots."""
        return max(capacity // 4, min(capacity, 64))

    def detour_terms_for(self, capacity: int, n: int) -> int:
        return min(self.detour_terms, capacity, max(self.detour_guesses // (self.junta * n), 1))


TUNING = Tuning()
