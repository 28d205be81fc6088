from t3a_cli.checkup.bench import Trial, recommend


def test_the_fastest_without_an_objection_and_the_more_exact_of_equals():
    fp32, fp16, int8 = Trial("cpu", "fp32", 50), Trial("cpu", "fp16", 52), Trial("cpu", "int8", 120)
    broken = Trial("cuda", "fp16", objection="it overflows")
    assert recommend([fp32, fp16, int8, broken]) is int8
    assert recommend([fp32, fp16, Trial("cpu", "int8", 120, objection="it lost accuracy")]) is fp32
    assert recommend([broken]) is None
