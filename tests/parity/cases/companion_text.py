"""TensorFlow Text. Recording needs tensorflow-text 2.21.1."""

import importlib
import pathlib

MODEL = (pathlib.Path(__file__).parents[2] / "samples" / "pieces.model").read_bytes()
VOCABULARY = "[PAD] [UNK] [CLS] [SEP] a b c the un ##b ##bc ##able ##s cafe café ##é , ! [ ] 你 ss [unused1]".split()
TEXTS = ["The cafés, unable!", "", "  abc\tabb\u00a0a ", "a€b 你你a [unused1] Café\u200bs", "ß \x01a\u0301"]
WORDS = [text.replace("\u00a0", " ") for text in TEXTS]  # TensorFlow cuts white space of several bytes in two.
PHRASES = ["the stage is a stream", "", "café XY<sep>  of blocks", "a"]


def text_of(tf):
    return importlib.import_module("tensorflow_text" if tf.__name__ == "tensorflow" else "torchtfdata.compat.text")


def vocabulary_file(tmp):
    (tmp / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n", "utf-8")
    return str(tmp / "vocab.txt")


def of_every_shape(tf, function, texts):
    a, b, c, d = texts[:4]
    return [function(x) for x in (a, texts, [[a, b], [c, d]], tf.ragged.constant([[a], [], [c, d]]), tf.zeros([0], tf.string))]


def mapped(tf, function, texts):
    """For single strings and for batches of them, with the shapes that the spec shows."""
    singly = tf.data.Dataset.from_tensor_slices(texts)
    datasets = [singly.map(function), singly.batch(2).map(function)]
    return datasets, [[spec.shape.as_list() for spec in tf.nest.flatten(each.element_spec)] for each in datasets]


def case_sentencepiece(tf, tmp):
    return of_every_shape(tf, text_of(tf).SentencepieceTokenizer(MODEL).tokenize, PHRASES)


def case_sentencepiece_options(tf, tmp):
    options = [{"add_eos": True}, {"add_bos": True, "add_eos": True, "reverse": True}, {"out_type": tf.string, "add_bos": True}]
    tokenizers = [text_of(tf).SentencepieceTokenizer(model=MODEL, **each) for each in options]
    return [(each.tokenize_with_offsets(PHRASES), each.detokenize(each.tokenize(PHRASES))) for each in tokenizers]


def case_sentencepiece_vocabulary(tf, tmp):
    pieces = text_of(tf).SentencepieceTokenizer(MODEL)
    ids = tf.ragged.constant([[[5, 9], []], [[30, 0, 2]]])
    texts = [pieces.detokenize(each) for each in ([5, 9, 30], [[5, 9], [30, 2]], ids, tf.zeros([0], tf.int32))]
    return pieces.vocab_size(), pieces.id_to_string(ids), pieces.id_to_string(7), pieces.string_to_id([["a", "zzz"]]), texts


def case_sentencepiece_in_a_map(tf, tmp):
    return mapped(tf, text_of(tf).SentencepieceTokenizer(MODEL, add_eos=True).tokenize, PHRASES)


def case_sentencepiece_made_in_a_map(tf, tmp):
    text = text_of(tf)
    return tf.data.Dataset.from_tensor_slices(PHRASES).map(lambda line: text.SentencepieceTokenizer(MODEL).tokenize(line)[:3])


def case_fast_sentencepiece(tf, tmp):
    pieces = text_of(tf).FastSentencepieceTokenizer(MODEL, add_eos=True)
    return pieces.tokenize(PHRASES), pieces.tokenize(PHRASES[0]), pieces.detokenize(pieces.tokenize(PHRASES[:2])), pieces.vocab_size()


def case_sentencepiece_unknown_id_raises(tf, tmp):
    return text_of(tf).SentencepieceTokenizer(MODEL).detokenize([1000])


def case_sentencepiece_path_for_model_raises(tf, tmp):
    return text_of(tf).SentencepieceTokenizer(b"pieces.model").tokenize("a")


def case_wordpiece(tf, tmp):
    return of_every_shape(tf, text_of(tf).WordpieceTokenizer(vocabulary_file(tmp)).tokenize, ["unables", "", "x", "abcb"])


def case_wordpiece_options(tf, tmp):
    options = [
        {}, {"unknown_token": None}, {"unknown_token": "?"}, {"max_bytes_per_word": 4}, {"max_chars_per_token": 1}, {"suffix_indicator": ""},
        {"split_unknown_characters": True}, {"split_unknown_characters": True, "unknown_token": None},
    ]
    words = ["abc", "a€b", "", "##b", "caféé", "x", "abc", b"a\xff"]
    make = lambda kind, each: text_of(tf).WordpieceTokenizer(vocabulary_file(tmp), token_out_type=kind, **each)
    return [make(kind, each).tokenize(words) for each in options for kind in (tf.string, tf.int32)], make(tf.int64, {}).tokenize_with_offsets(words)


def case_wordpiece_with_tables(tf, tmp):
    entries = lambda: tf.lookup.KeyValueTensorInitializer(VOCABULARY[2:], tf.range(len(VOCABULARY) - 2, dtype=tf.int64))
    tables = tf.lookup.StaticHashTable(entries(), -1), tf.lookup.StaticVocabularyTable(entries(), 3)
    return [(each.tokenize(["abc", "x"]), each.vocab_size()) for each in map(text_of(tf).WordpieceTokenizer, tables)]


def case_wordpiece_detokenize(tf, tmp):
    bert = text_of(tf).BertTokenizer(vocabulary_file(tmp), lower_case=True)
    pieces = bert.tokenize(TEXTS)
    return bert.detokenize(pieces), bert.detokenize(pieces.merge_dims(1, 2)), bert.detokenize([[9, 4, 10, 99]])


def case_the_table_that_libraries_reach_for(tf, tmp):
    return text_of(tf).BertTokenizer(vocabulary_file(tmp))._wordpiece_tokenizer._vocab_lookup_table.lookup(tf.constant(["the", "x"]))


def case_bert(tf, tmp):
    return of_every_shape(tf, text_of(tf).BertTokenizer(vocabulary_file(tmp), lower_case=True).tokenize, TEXTS)


def case_bert_options(tf, tmp):
    options = [{}, {"lower_case": True}, {"keep_whitespace": True}, {"normalization_form": "NFKC"}, {"preserve_unused_token": True}]
    return [text_of(tf).BertTokenizer(vocabulary_file(tmp), token_out_type=tf.string, **each).tokenize_with_offsets(TEXTS) for each in options]


def case_bert_in_a_map(tf, tmp):
    return mapped(tf, text_of(tf).BertTokenizer(vocabulary_file(tmp), lower_case=True).tokenize, TEXTS)[0]


def case_bert_inputs_in_a_map(tf, tmp):
    text = text_of(tf)
    bert = text.BertTokenizer(vocabulary_file(tmp), token_out_type=tf.int32, lower_case=True)

    def inputs(first, second):
        segments = text.RoundRobinTrimmer(7).trim([bert.tokenize(each).merge_dims(-2, -1) for each in (first, second)])
        ids, kinds = text.combine_segments(segments, start_of_sequence_id=2, end_of_segment_id=3)
        return *text.pad_model_inputs(ids, 11), text.pad_model_inputs(kinds, 11)[0]

    dataset = tf.data.Dataset.from_tensor_slices((TEXTS, TEXTS[::-1])).map(inputs)
    return dataset, dataset.element_spec[0].shape.as_list()[1:]


def case_bert_folded_and_normalised_raises(tf, tmp):
    return text_of(tf).BertTokenizer(vocabulary_file(tmp), lower_case=True, normalization_form="NFKC")


def case_fast_wordpiece(tf, tmp):
    text = text_of(tf)
    pieces = text.FastWordpieceTokenizer(VOCABULARY, support_detokenization=True)
    of_words = text.FastWordpieceTokenizer(VOCABULARY, no_pretokenization=True, token_out_type=tf.string)
    texts = pieces.detokenize([[9, 4, 10, 16]]), pieces.detokenize([8, 11])
    return pieces.tokenize_with_offsets(TEXTS), pieces.tokenize(TEXTS[0]), of_words.tokenize([["abc", "a b"]]), texts


def case_fast_bert(tf, tmp):
    return [text_of(tf).FastBertTokenizer(VOCABULARY, lower_case_nfd_strip_accents=lower).tokenize_with_offsets(TEXTS) for lower in (False, True)]


def case_whitespace(tf, tmp):
    words = text_of(tf).WhitespaceTokenizer()
    return of_every_shape(tf, words.tokenize, WORDS), words.tokenize_with_offsets(["a\x1cb\né é", b"\xff b"]), words.split("a b")


def case_whitespace_in_a_map(tf, tmp):
    return mapped(tf, text_of(tf).WhitespaceTokenizer().tokenize_with_offsets, WORDS)


def case_whitespace_then_wordpiece_in_a_map(tf, tmp):
    words, pieces = text_of(tf).WhitespaceTokenizer(), text_of(tf).WordpieceTokenizer(vocabulary_file(tmp))
    return mapped(tf, lambda line: pieces.tokenize(words.tokenize(line)), WORDS)


def case_unicode_script(tf, tmp):
    texts = [*TEXTS, "ab1 2,. ,c  \t你好 ", b"a\xffb"]
    return [text_of(tf).UnicodeScriptTokenizer(keep).tokenize_with_offsets(texts) for keep in (False, True)]


def case_regex_split(tf, tmp):
    text = text_of(tf)
    kept = text.regex_split_with_offsets(["a,,é;c", ",", ""], "[,;]", ";")
    return kept, text.regex_split("a, b", r",\s*"), text.regex_split([["a b"], ["c"]], " "), text.RegexSplitter().split(["a\r\nb\n\nc"])


def case_normal_forms(tf, tmp):
    text, texts = text_of(tf), [*TEXTS, "ǅ İ ﬁ Ⅷ ΣΑΣ a\u00adb ㌀ ẛ\u0323", b"A\xffB"]
    forms = [text.normalize_utf8(texts, form) for form in ("NFC", "nfd", "NFKD")]
    return text.case_fold_utf8(texts), text.case_fold_utf8(tf.ragged.constant([["É"], []])), text.normalize_utf8("ﬁ"), forms


def case_unknown_normal_form_raises(tf, tmp):
    return text_of(tf).normalize_utf8("a", "NFX")


def segments(tf):
    return [tf.ragged.constant(rows) for rows in ([[1, 2, 3, 4], [], [5], [1, 2, 3]], [[6, 7], [8, 9, 10, 11, 12, 13], [], [4, 5, 6]], [[9], [], [], [7, 8]])]


def words(tf):
    return [tf.ragged.constant(rows) for rows in ([[[1, 2], [3], [4, 5, 6]]], [[[7], [8, 9]]])]


def case_trimmers(tf, tmp):
    text = text_of(tf)
    kinds = text.WaterfallTrimmer, text.RoundRobinTrimmer, text.ShrinkLongestTrimmer
    flat = [kind(budget).trim(segments(tf)) for kind in kinds for budget in (0, 4, 5, 20)]
    nested = [kind(3, axis).trim(words(tf)) for kind in kinds for axis in (1, -1)]
    return flat, nested, text.WaterfallTrimmer([1, 2, 3, 4]).generate_mask(segments(tf))


def case_combined_segments(tf, tmp):
    text = text_of(tf)
    return text.combine_segments(segments(tf), 101, 102), text.combine_segments(words(tf), 101, 102), text.concatenate_segments(segments(tf))


def case_no_segments_raises(tf, tmp):
    return text_of(tf).combine_segments([], 1, 2)


def case_pad_model_inputs(tf, tmp):
    given = segments(tf)[0], words(tf)[0], tf.constant([1, 2], tf.int64), tf.constant([[1, 2, 3, 4]]), tf.zeros([0], tf.int32)
    return [text_of(tf).pad_model_inputs(each, 3, pad_value=-1) for each in given]


def case_masked_language_model(tf, tmp):
    text = text_of(tf)
    selector = text.RandomItemSelector(2, 0.5, unselectable_ids=[1, 9], shuffle_fn=lambda x: x[::-1])
    chooser = text.MaskValuesChooser(50, 49, mask_token_rate=1.0, random_token_rate=0.0)
    masked = [text.mask_language_model(ids, selector, chooser) for ids in (segments(tf)[1], words(tf)[0])]
    return masked, selector.get_selection_mask(words(tf)[0], 1)
