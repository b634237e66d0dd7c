"""The tokenizers and model inputs of TensorFlow Text, which is `tensorflow_text` under the alias."""

import sys

from torchtfdata._names import namespaces
from torchtfdata.compat.text.bert import BertTokenizer, FastBertTokenizer, FastWordpieceTokenizer
from torchtfdata.compat.text.masking import MaskValuesChooser, RandomItemSelector, mask_language_model
from torchtfdata.compat.text.normalizing import case_fold_utf8, normalize_utf8
from torchtfdata.compat.text.segments import (
    RoundRobinTrimmer,
    ShrinkLongestTrimmer,
    WaterfallTrimmer,
    combine_segments,
    concatenate_segments,
    pad_model_inputs,
)
from torchtfdata.compat.text.sentencepieces import FastSentencepieceTokenizer, SentencepieceTokenizer
from torchtfdata.compat.text.splitting import (
    RegexSplitter,
    UnicodeScriptTokenizer,
    WhitespaceTokenizer,
    regex_split,
    regex_split_with_offsets,
)
from torchtfdata.compat.text.tokenizing import Detokenizer, Tokenizer, TokenizerWithOffsets
from torchtfdata.compat.text.wordpieces import WordpieceTokenizer

__all__ = [
    "BertTokenizer", "Detokenizer", "FastBertTokenizer", "FastSentencepieceTokenizer", "FastWordpieceTokenizer",
    "MaskValuesChooser", "RandomItemSelector", "RegexSplitter", "RoundRobinTrimmer", "SentencepieceTokenizer",
    "ShrinkLongestTrimmer", "Tokenizer", "TokenizerWithOffsets", "UnicodeScriptTokenizer", "WaterfallTrimmer",
    "WhitespaceTokenizer", "WordpieceTokenizer", "case_fold_utf8", "combine_segments", "concatenate_segments",
    "mask_language_model", "normalize_utf8", "pad_model_inputs", "regex_split", "regex_split_with_offsets",
]  # fmt: skip

__version__ = "2.21.1"

namespaces.adopt(sys.modules[__name__])
