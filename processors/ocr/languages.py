"""Which engine reads which language. Codes are Tesseract's."""

from collections.abc import Sequence

LATIN = frozenset(
    """afr aze bos bre cat ces cos cym dan deu eng est eus fao fil fin fra fry gla gle glg hat hrv hun ind
    isl ita jav kmr lat lav lit ltz mlt mri msa nld nor oci pol por que ron slk slv spa sqi srp_latn sun swa
    swe tur uzb""".split()  # noqa: SIM905
)
HAN = frozenset({"chi_sim", "chi_tra", "jpn"})
TESSERACT = frozenset(
    """amh ara asm aze_cyrl bel ben bod bul ceb chi_sim_vert chi_tra_vert chr div dzo ell enm epo fas frm grc
    guj heb hin hye iku ita_old jpn_vert kan kat kat_old kaz khm kir kor lao mal mar mkd mon mya nep ori pan
    pus rus san sin snd spa_old srp syr tam tat tel tgk tha tir ton uig ukr urd uzb_cyrl vie yid
    yor""".split()  # noqa: SIM905
)


def check(languages: Sequence[str]) -> None:
    """Raises ValueError unless there is a language, and every code is one that an engine reads."""
    if not languages:
        raise ValueError("A profile needs at least one language, such as 'eng'.")
    if unknown := sorted(set(languages) - LATIN - HAN - TESSERACT):
        raise ValueError(
            f"Unknown language {', '.join(map(repr, unknown))}. "
            "Use Tesseract's codes, such as 'eng', 'deu', 'rus' or 'chi_sim'."
        )


def needs_tesseract(languages: Sequence[str]) -> bool:
    return not TESSERACT.isdisjoint(languages)
