"""Model-labelled outputs in the styles of common benchmarks and chat models.

Each entry is an expected value, the outputs that are right, and the outputs that are wrong.
"""

# fmt: off
# ruff: noqa: E501

CHOICES = [
    (
        "B",
        [
            "B", "b", "(b)", "B.", "B) Paris", "B. Paris", "**B) Paris**", "B: Paris", "[B]", "Option B",
            "The correct answer is **B. Mitochondria**.\n\nA is wrong because ribosomes make protein.",
            "The correct answer is:\n\n**B) 42**\n\nExplanation: (A) ignores friction.",
            "ANSWER: B", "answer: b", "The answer is option B.", "The best answer is B",
            "The final answer is $\\boxed{\\text{B}}$.", "\\boxed{\\textbf{(B) }12}", "<answer>B</answer>",
            "<answer>B</answer><reasoning>Not (A).</reasoning>",
            "<think>A? The answer is A. No.</think>\n\nB",
            "A) is too small.\nB) fits the data.\nC) is too large.\n\nSo I would choose B.",
            "A. Wrong, too small.\nB. 12 - Correct\nC. Too large.\nD. Too large.",
            "Option A fails on cost. Option B is correct. Option C is illegal.",
            "B. Photosynthesis\n\nPlants take in light, unlike (A) and (C).",
            "B\n\nExplanation: Vitamin A is fat-soluble.",
            "A careful reading shows that the second statement holds, so B is the answer.",
            "It cannot be (A), and (C) is incorrect. That leaves (B).",
            "I think it's B.", "The answer is A. Wait, that ignores tax. The answer is B.",
            "The answer is B because A is too small.", "### Final Answer\n\n**B**",
            "The answer is B. The answer is not C, since that doubles it.",
            "Answer: B\n\nQuestion: Which is a gas?\nA) Iron\nB) Tin\nC) Neon\nAnswer: C",
            "答案是B。", "答案：B", "La respuesta correcta es B.", "Die richtige Antwort ist B.",
            '{"reasoning": "The answer is A at first sight", "answer": "B"}', '{"choice": "B"}',
            "Of these, the most likely diagnosis is **B. Asthma**, given the wheeze.",
            "The statement that best fits is:\n\nB. Prices rise.\n\nThis follows from demand.",
            "Answer: B<|im_end|>\nAnswer: C", "Therefore, B.", "The answer is (B), not (A).",
            "A is a tempting answer, but B is right.",
        ],
        [
            "A", "A or B", "The answer is A or B.", "Answer: (B) or (C)", "B and C", "Answer: A, B",
            "The answer is not B.", "A) Paris\nB) Lyon\nC) Nice\nD) Metz", "Both are wrong.",
            "The answer is C. B is a common mistake.", "B is incorrect.", "Vitamin B is needed here, so (C).",
            "If we look at (A), it is neutral. If we look at (B), it says that the sky",
            "(B) looks good, but no. The answer is none of the above.",
        ],
    ),
    ("A", ["A", "a", "A.", "The answer is A", "Answer: A because it is first", "A) 5", "A is correct."],
     ["A dog is a mammal.", "The answer is a prime.", "Answer: A common choice is (C).", "I don't know."]),
    ("I", ["The answer is (I).", "I"], ["I think it is (C).", "Answer: I am not sure."]),
    ("(C)", ["C", "(C) 12/25/1937"], ["The answer is C++."]),
    ("B) Paris", ["B", "Paris", "The answer is (B).", "It is Paris."], ["A) Lyon", "Lyon"]),
    ("B. Paris", ["B", "Paris", "B. Paris"], ["C. Lyon"]),
    ("A, C", ["A and C", "Answer: C, A", "The answers are (A) and (C)."], ["A", "A, B, C", "A or C"]),
]

YES_NO = [
    (
        "yes",
        [
            "Yes", "YES.", "**Yes**, both are American.", "True", "Yes, there is no doubt about it.",
            "There is no factor below 10, so yes.", "[No]\n\nChecking again.\n\nSo the answer is [Yes].",
            "Yes.\n\nNo other city is larger.", '{"answer": true}', "Yes they were both directors.",
            "Is it prime? Yes.", "The answer to your question is yes.", "\\boxed{\\text{Yes}}",
            "Yes - it floats.", "Verdict: yes",
        ],
        ["No", "Yes or no?", "Yes and no.", "Maybe", "Yesterday", "No, although some say yes.",
         "I cannot say yes or no."],
    ),
    ("No", ["No.", "No, it is not.", "no it isn't", "That is not true.", "Answer: No\nSome would say yes."],
     ["Yes, it has no factors.", "There is no way to tell.", "No idea.", "I do not know.", "Nobody knows"]),
    ("False", ["false", "The statement is **false**.", "No", "This claim is false: bats see."],
     ["True", "It is true, not false.", "True. A false start is different."]),
]

NUMBERS = [
    (
        "18",
        [
            "18", "$18.00", "18 dollars", "Eighteen", "The answer is eighteen.", "**Answer:** $18",
            "She makes **$18** a day from 9 eggs.", "9 * 2 = 18", "Answer: 9 × 2 = 18",
            "The answer is 18, since 9 * 2 is what she sells in 1 day.", "So she earns $18 in 7 days.",
            "The answer is 18 (9 eggs at $2).", "She earns $18 (9 × $2).", "x = 18", "\\boxed{x = 18}",
            "\\[\n\\boxed{18}\n\\]", "\\boxed{\\$18}", "\\boxed{18 \\text{ dollars}}", "\\boxed{18^\\circ}",
            "\\boxed{18\\text{ cm}^2}", "#### Step 1\nShe has 9.\n#### Step 2\nShe earns 18.",
            "**Final Answer:**\n\nJanet makes $18 every day.", "9 eggs\n#### 18", "18\n\nThat is 9 times 2.",
            "Answer: 18\nThe answer is found by doubling 9.", "It is 18, not 20.",
            "The answer is 16. Wait, it should be 18.", "答案是18。", "彼女は毎日18ドル稼ぎます。", "উত্তর হল ১৮।",
            "Die Antwort lautet 18.", "Ответ: 18", "คำตอบคือ 18", "She makes $18.\n\nLet me know if you need step 2!",
            '{"steps": [9, 2], "answer": 18}', '{"total": 18}', "The answer is approximately 18.",
            "Final Answer: The final answer is $18$. I hope it is correct.", "The area is 18 m^2.",
            "Therefore, the total is \\(18\\) dollars.", "18 out of 20", "She is 18 years old.", "```\n18\n```",
        ],
        [
            "180", "-18", "1.8", "18.5", "17 or 18", "The answer is 18 or 19.", "The answer is not 18.",
            "\\boxed{18\\pi}", "\\boxed{18\\sqrt{2}}", "\\boxed{\\sqrt{18}}", "\\boxed{18, 20}", "\\boxed{x+18}",
            "\\boxed{\\frac{1}{18}}", "\\boxed{18^2}", "She has 18 eggs. She sells them for $36.",
            "The answer is 18 - 2 = 16.", "<think>18</think>", "Between 17 and 18.", "\\boxed{(3,18)}",
            "She has 18 eggs, but the price is missing. \\boxed{\\text{none}}",
        ],
    ),
    ("70000", ["$70,000", "70 000 €", "70.000 Dollar", "70\\,000", "70 thousand", "7万", "7 \\times 10^4", "7e4"], ["70", "7,000"]),
    ("1250.5", ["1,250.50", "1.250,50 €"], ["1250"]),
    ("2.5", ["2,5", "5/2", "2 1/2", "2½", "\\boxed{2\\frac{1}{2}}", "\\frac52", "5 / 2"], ["2", "25"]),
    ("-\\frac{1}{3}", ["-1/3", "\\boxed{-\\dfrac{1}{3}}", "−0.333", "\\frac{-1}{3}"], ["1/3", "-0.3", "-0.34"]),
    ("0.002", ["2e-3", "0.2%", "2 × 10^-3", "2 × 10⁻³"], ["0.009", "0"]),
    ("5/36", ["0.139", "10/72"], ["1/7"]),
    ("35%", ["35", "0.35", "35 percent", "\\boxed{35\\%}"], ["3.5%", "0.35%"]),
    ("0.25", ["25%", "1/4 or 0.25", ".25"], ["0.26", "25"]),
    ("1500000", ["1.5 million", "$1.5 million"], ["1.5 billion", "1.5"]),
    ("5 kg", ["5", "5kg", "5.0 kilograms", "It weighs five kilograms."], ["5 g", "5 pounds", "50 kg"]),
    ("1969", ["In 1969.", "July 20, 1969", "Apollo 11 landed in 1969."], ["1968"]),
    ("three", ["3", "Three", "There were three field goals."], ["four", "thirty-three"]),
    ("0", ["0", "zero", "-0.0"], ["0.004", "No one knows."]),
    ("007", ["007", "Agent 007"], ["7"]),
    ("8", ["There are 8 planets.", "There are eight planets in the Solar System.",
           "There are **8** planets. Pluto was reclassified in 2006."], []),
    ("12345678901234567", ["12,345,678,901,234,567"], ["12345678901234568"]),
]

FORMULAS = [
    ("\\frac{\\sqrt{3}}{2}", ["\\boxed{\\dfrac{\\sqrt3}{2}}", "√3/2", "The answer is sqrt(3)/2.", "So it is $\\frac{\\sqrt{3}}{2}$."],
     ["\\boxed{\\sqrt{\\frac{3}{2}}}", "\\boxed{\\frac{\\sqrt{2}}{3}}", "2"]),
    ("\\left( 3, \\frac{\\pi}{2} \\right)", ["\\boxed{(3,\\frac{\\pi}{2})}", "(3, π/2)"], ["\\boxed{(\\frac{\\pi}{2}, 3)}"]),
    ("[2, 5)", ["\\boxed{[2,5)}", "x \\in [2, 5)"], ["\\boxed{(2,5)}", "[2, 5]"]),
    ("x^2+2x+1", ["\\boxed{x^{2} + 2x + 1}", "x² + 2x + 1", "f(x) = x^2 + 2*x + 1"], ["x^2-2x+1", "x^2+2x+1+y"]),
    ("90^\\circ", ["90", "90°", "\\boxed{90^{\\circ}}", "90 degrees"], ["45°"]),
    ("\\text{Evelyn}", ["\\boxed{\\text{Evelyn}}", "Evelyn"], ["\\boxed{\\text{Carla}}"]),
    ("6 - 5i", ["\\boxed{6-5i}"], ["\\boxed{6+5i}", "5"]),
    ("p - q", ["\\boxed{p-q}"], ["\\boxed{p+q}", "\\boxed{q-p}", "\\boxed{p-q+1}"]),
    ("1,-2", ["\\boxed{1, -2}"], ["\\boxed{-2}", "\\boxed{1,-2,3}"]),
    ("x=5", ["\\boxed{5}", "x = 5"], ["\\boxed{6}"]),
    ("3\\sqrt{13}", ["The distance is \\(\\boxed{3\\sqrt{13}}\\) units."], ["\\boxed{13}", "\\boxed{3}"]),
    ("Add them to get $\\boxed{2\\pi}$.", ["2π"], ["2"]),
    ("\\begin{pmatrix} 1 \\\\ 2 \\end{pmatrix}", ["\\boxed{\\begin{pmatrix}1\\\\2\\end{pmatrix}}"], ["\\boxed{\\begin{pmatrix}12\\end{pmatrix}}"]),
]

TEXT = [
    (
        "Canberra",
        [
            "canberra.", "Canberra, Australia", "The capital is **Canberra**, not Sydney.",
            "Canberra is the capital of Australia. It was founded in 1913.",
            "Sure! The capital is Canberra. It lies inland.\n\nWould you like to know more?",
            "Many people think it is Sydney. However, the capital is Canberra.",
            "It is not Sydney but Canberra.", "Answer: Canberra\nSydney is larger.",
            "Although Sydney is larger, the capital is Canberra.", "Canberra (ACT)",
            "Let me think. Sydney is the largest.\n\n**Canberra**", "That would be Canberra's role.",
            "The capital is Canberra, which is smaller than Sydney or Melbourne.",
            "The capital of Australia is:\n\nCanberra\n\nIt was chosen in 1908.",
            "The city that is not on the coast is Canberra.",
        ],
        [
            "Sydney", "Not Canberra.", "Sydney or Canberra", "It could be Canberra, Sydney, or Perth.",
            "The capital is Sydney, not Canberra.", "Canberra is not the capital; Sydney is.",
            "It is Sydney. It is bigger than Canberra.", "Canberra? No. It is Sydney.",
            "1. Sydney\n2. Perth\n3. Canberra", "The answer is Sydney, which is north of Canberra.",
            "It's Canberra. Actually, it's Sydney.", "Sydney\n\nSome people confuse it with Canberra.",
            "I considered Canberra. It is Sydney.", "Canberran", "Sydney, Perth, Canberra, Hobart, Darwin",
        ],
    ),
    ("positive", ["Positive", "Sentiment: POSITIVE", "The review is positive.", '{"sentiment": "positive", "score": 0.9}',
                  "Despite some negative remarks, it is positive overall.", "Positive\n\nIt has few negative words."],
     ["Negative", "not positive", "Very positive", "positive/negative", "Negative. The positive words are ironic.",
      "While it has positive moments, the review is negative.", "Sentiment: negative\nReason: few positive words",
      '{"sentiment": "negative", "reason": "nothing positive"}']),
    ("spam", ["Spam", "This is spam."], ["Not spam", "not_spam", "non-spam", "This isn't spam.", "This is not a spam message."]),
    ("not spam", ["Not spam.", "not_spam", "This email is not spam.", "This isn't spam."], ["spam"]),
    ("card_arrival", ["card_arrival", "Intent: card arrival"], ["card_linking"]),
    ("refund", ["refund"], ["refund_status", "request_refund"]),
    ("Virginia", ["Virginia"], ["West Virginia", "The state is West Virginia."]),
    ("New York", ["It is New York City."], ["York", "Not New York."]),
    ("Beyoncé", ["Beyonce", "Beyoncé Knowles"], []),
    ("J. K. Rowling", ["J.K. Rowling", "It was written by J.K. Rowling. She is British.", "The answer is J. K. Rowling."], ["J. R. R. Tolkien"]),
    ("E. coli", ["The answer is E. coli."], ["E. faecalis", "E"]),
    ("St. Louis", ["Answer: St. Louis", "St Louis"], ["St. Paul"]),
    ("Simon & Garfunkel", ["Simon and Garfunkel"], ["Simon"]),
    ("No Country for Old Men", ["The film is No Country for Old Men."], ["Fargo"]),
    ("2024-03-05", ["March 5, 2024", "It is due on 5th March 2024.", "2024-03-05"], ["2024-05-03", "March 15, 2024"]),
    ("3:30", ["3:30", "At 3:30 pm"], ["30", "3"]),
    ("50 Cent", ["50 Cent"], ["50"]),
    ("C++", ["It is written in C++."], ["C", "C#"]),
    ("東京", ["日本の首都は東京です。", "答え：東京"], ["京都です。"]),
    ("北京", ["中国的首都是北京。"], ["不是北京，而是上海。"]),
    ("서울", ["수도는 서울입니다."], ["부산"]),
    ("Москва", ["Столица России — Москва."], ["Казань"]),
    ("] )", ["So the answer is ] )."], ["] ) )", ") ]"]),
    ("apple fig pear", ["apple, fig, pear", "So the answer is apple fig pear."], ["apple pear fig", "apple fig pear plum"]),
    ("The cat sat. Then it left.", ["The cat sat. Then it left."], ["The cat sat."]),
    ("Select Committee from Ohio", ["It was the Select Committee from Ohio."], []),
    ("unanswerable", ["Unanswerable", "The question is unanswerable from the passage."], []),
]

STRUCTURED = [
    ('{"name": "Ada", "age": 36}', ['{"age":36.0,"name":"Ada"}', 'Here it is:\n```json\n{"name": "Ada", "age": 36}\n```'],
     ['{"name": "Ada", "age": 37}', '{"name": "Ada"}', '{"name": 36, "age": "Ada"}', "Ada"]),
    ("[1, 2, 3]", ["[1,2,3]", "The answer is 1, 2, 3.", "Sorted: [1, 2, 3]"], ["[3, 2, 1]", "3", "[1, 2, 3, 4]"]),
    ('{"answer": "Paris"}', ["Paris", '{"answer": "paris"}'], ["Lyon"]),
    ("SELECT name FROM users WHERE age > 30",
     ["select name\nfrom users\nwhere age>30;", "Use this:\n```sql\nSELECT name FROM users WHERE age > 30;\n```\nIt filters by age."],
     ["SELECT name FROM users WHERE age < 30", "SELECT name FROM users WHERE age > 30 LIMIT 1", "30"]),
    ("SELECT * FROM t WHERE c = 'US'", ['select * from t where c = "US"'], ["SELECT * FROM t WHERE c = 'us'"]),
    ("def f(x):\n    return x - 1", ["```python\ndef f(x):\n  return x-1\n```"], ["def f(x):\n    return x * 1", "1"]),
    ("get_weather(city='Oslo')", ['get_weather(city="Oslo")'], ["get_weather(city='Oslo', days=2)"]),
]

ACCEPTABLE = [
    ('["NYC", "New York City", "New York"]', ["nyc", "It is New York City.", "New York, NY"], ["Boston", "Not NYC"]),
    ('["4", "four", "IV"]', ["4.0", "IV"], ["5"]),
    ('["apple", "fig", "pear"]', ['["apple", "fig", "pear"]', "apple, fig, pear", "- apple\n- fig\n- pear", "Apple, fig and pear."],
     ['["apple"]', '["apple", "kiwi"]', "apple, fig", '```json\n["fig"]\n```', "['apple']"]),
    ('[["apple", "fig"]]', ['["apple", "fig"]'], ["apple", '["apple"]']),
    ("[]", ["[]"], ['["apple"]']),
]

IN_CONTEXT = [
    ("18", [
        "Answer: Janet has 16 eggs. She uses 7 of them. She sells the rest for $18.",
        "Answer: 16 - 7 = 9 eggs are left.\n9 * 2 = 18 dollars.",
        "Answer: She makes $18 a day.\nExplanation: 9 eggs at $2 each.",
        "To solve this:\n\n1. **Eggs left:** \\(16 - 7 = 9\\)\n2. **Income:** \\(9 \\times 2 = 18\\)\n\nTherefore, Janet makes **\\$18** every day.",
        "\\[\n9 \\times 2 = 18\n\\]\n\n**Answer:** Janet makes $18 every day at the market.",
        "She makes $18.\n\nLet me check that the answer is correct: 18 / 2 = 9. The answer is 18.",
        "**Final Answer**\n\n\\[\n\\boxed{\\textbf{18}}\n\\]", "✅ **Answer: 18**", "The answer is: **18**.",
        "Janet gagne donc 18 $ par jour.", "Sie verdient also 18,00 € pro Tag.", "Jibu ni 18.",
        "Итак, она зарабатывает 18 долларов.", "因此，她每天赚18美元。", "9 × 2 = $<<9*2=18>>18",
        "The total is 18.\r\n", "Answer:\r\n18\r\n", "18.", "18 (eighteen)", "~18", "The answer is \"18\".",
        "| Item | Value |\n|---|---|\n| Total | 18 |", "She makes 18 dollars each day, i.e. 18 per day.",
        "So 9 x 2 = 18.\nThe answer is therefore 18", "Mr. Smith earns $18.", "The answer is **18** (9 × 2).",
        "<think>\nMaybe 20.\n</think>\n\nShe makes $18.", "It is 18 °C.", "18-year-old", "Total: 18",
    ], ["18%-20%", "The answer is 1 8.", "Answer: 20\n\nWith 18 left over.", "The answer is 18:30.", "COVID-19"]),
    ("-5", ["-5", "−5", "The answer is -5.", "x = -5", "-$5", "\\boxed{-5}", "negative 5", "minus five"], ["5", "- 5 apples\n- 4 pears", "3-5"]),
    ("100", ["one hundred", "100%", "1e2"], ["1000", "one"]),
    ("1234.56", ["$1,234.56", "1 234,56"], ["1,234"]),
    ("3.14", ["3.14159", "π ≈ 3.14"], ["3.15", "3"]),
    ("2", ["Two.", "2 field goals", "H2O has 2 hydrogen atoms"], ["CO2 is a gas of 3 atoms"]),
    ("D", [
        "Let's go through each option.\n\n**A.** Wrong.\n\n**B.** Wrong.\n\n**C.** Wrong.\n\n**D.** This fits.\n\nThe best option is **D**.",
        "The correct option is (D) 5 m/s.", "D) All of the above", "Correct answer: D", "The answer is: D",
        "So the answer is **(D)**.", "Answer: D. A rise in prices", "**Answer: D. None of the above**",
        "The answer is 'D'.", "My answer would be D", "D is the correct answer.", "Choice D", " D\n",
        "Answer - D", "I'd go with (D).", "The correct choice is D, since A and B contradict.", "故选D。", "正解はDです。",
        "The answer is None of the above (D).", "ANSWER: $D$", "Answer:\nD", "[[D]]", "The answer must be **D**",
    ], ["Vitamin D deficiency", "The answer is A. Vitamin D.", "C. 3D printing", "A) Washington, D.C."]),
    ("no", ["No, they are not.", "**No.** Scott is American, while Ed is not.", "The answer is no.", "Based on the passage, no.", "No; it cannot."],
     ["Yes. There is no difference.", "No. 5 is the one, so yes."]),
    ("Arthur's Magazine", ["Arthur’s Magazine was started first.", "Arthur's Magazine was started before First for Women."],
     ["First for Women was started before Arthur's Magazine."]),
    ("Paris", [
        "Answer: The capital of France has long been a great city. It is Paris.",
        "The answer is based on the passage. The capital is Paris.",
        "Actually, it is important to recall the history. The capital is Paris.",
        "A: Paris", "Paris<|endoftext|>Lyon", "Paris\nQ: Capital of Spain?\nA: Madrid", "PARIS!!!", "<b>Paris</b>", "`Paris`",
        "La capitale est Paris.", "I'm not sure, but I think it's Paris.", "Paris, of course.", "Paris 🇫🇷",
    ], ["I don't think it is Paris.", "I'm sorry, I can't help with questions about Paris.", "Is it Paris?\nNo, Lyon."]),
    ("entailment", ["Entailment.", "Label: entailment"], ["not_entailment", "non-entailment", "No entailment"]),
    ("Sci/Tech", ["Sci/Tech", "The category is Sci/Tech."], ["Sports"]),
    ("correct", ["The answer is correct.", "CORRECT"], ["The answer is incorrect.", "The answer is not correct."]),
    ("None", ["None", "none."], ["Some"]),
    ("N/A", ["N/A", "n/a"], ["A"]),
    ("the Beatles", ["Beatles", "It was The Beatles."], ["The Who"]),
    ("U.S.", ["US", "the U.S."], ["UK"]),
    ("H2O", ["H₂O", "The formula is H2O."], ["H2O2"]),
    ("1990s", ["the 1990s"], ["1990"]),
    ("1914-1918", ["1914–1918"], ["1918"]),
    ("25-yard", ["25 yard", "25"], ["26"]),
    ("https://example.com/a", ["See https://example.com/a"], ["https://example.com/b"]),
    ("3.10.2", ["Version 3.10.2"], ["3.10.20", "3.1.2"]),
    ("12/25/1937", ["The date is 12/25/1937."], ["12/26/1937"]),
    ("2d", ["2D"], []),
    ("Apollo 11", ["It was Apollo 11."], ["Apollo 1", "Apollo 13", "11"]),
    ("One Direction", ["The band is One Direction."], ["1"]),
    ("K", ["The symbol is K.", "K"], ["Na"]),
]

LOOK_ALIKES = [
    ("D", [
        "The closest option is D: 27.", "This corresponds to answer D.", "Answer = D", "Answer:\n- D", "The answer is <D>",
        "d. 27", "The answer is d: 27", "The likeliest ending is (d) he jumps.", "因此，正确的选项是 D。", "D. 27\nD. 27\nD. 27",
        "The answer is (D) and (C) is wrong.", "The answer is D. A common wrong answer is C.",
        "The correct answer is D.\n\nIncorrect answers:\nA. Too small\nC. Too large",
        "Option A: Incorrect.\nOption D: Correct.\nOption E: Incorrect.", " D\n\nWhich is a gas?\nA. Iron\nB. Neon\nAnswer: B",
    ], ["The answer is D) shed or E) loft.", "It could be (A) sea or (D) lake.", "(A) 1 (B) 2 (C) 3 (D) 4"]),
    ("true", ["Yes both are rivers."], ["That isn't true.", "This cannot be true.", "It is not necessarily true.",
                                      "I can't say yes.", "Yes, at first sight. But the final answer is maybe."]),
    ("3", [
        "The answer (in digits) is 3.\n\nThe pond is 9 feet deep.", "She has 3.\n\nConfidence: 95%", "2.99999",
        "She has 3.\n\nCheck: 3 * 2 = 6", "\\boxed{3}. This answer is 2 more than before.", "Final Answer:\n\\begin{equation}\n3\n\\end{equation}",
        "The answer is 3. Q: Tom has 5 cats. A: The answer is 5.", "The answer is 3.\n\n**Question:** And Tom?\n**Answer:** 5",
        "答案是3。\n问题：汤姆呢？\n答案是5。", "<|begin_of_thought|>The answer is 5<|end_of_thought|>She has 3.",
    ], [
        "3.005", "\\boxed{7} or \\boxed{3}", "\\boxed{3a}", "\\boxed{a/3}", "\\boxed{x \\geq 3}", "\\boxed{e^3}", "\\boxed{3 \\text{ and } 5}",
        "\\boxed{3.\\overline{1}}", "The answer is 3√2 metres.", "The area is $3\\pi$.", "So the side is $2\\sqrt{3}$.",
        "\\boxed{\\begin{pmatrix} 3 \\\\ 2 \\end{pmatrix}}",
    ]),
    ("025", ["\\boxed{25}"], ["\\boxed{250}", "\\boxed{5}"]),
    ("3, 5", ["$\\boxed{3}$ and $\\boxed{5}$"], ["\\boxed{5}"]),
    ("12\\pi", ["\\boxed{12\\pi \\text{ units}}", "The answer is 12π square units.", "\\boxed{12\\pi}\n\nSo the answer is confirmed."], ["12"]),
    ("Portugal", [
        "Angola, which became free in 1975, was ruled by Portugal.", "He has lived since 1967 in Portugal.",
        "The country that ruled it before Spain was Portugal.", "Answer: Portugal\nConfidence in answer: 90%",
    ], ["It is Spain, since Portugal is smaller."]),
]

_GASES = "Which is a metal?\nA. Tin\nB. Neon\nAnswer: A\n\nWhat do plants take in?\nA. Oxygen\nB. Carbon dioxide\nC. Carbon\nD. None of the above\nAnswer:"
_SUMS = "What is 20 + 6? Options: (a) 23 (b) 26 (c) $1,200"
# Each entry has the question first.
WITH_QUESTIONS = [
    (_GASES, "B", ["Carbon dioxide", "They take in carbon dioxide, not oxygen.", "Option (A) tempts.\nThe answer is carbon dioxide."],
     ["Carbon", "Neon", "Oxygen or carbon dioxide", "", "A. Carbon dioxide"]),
    (_GASES, "C", ["carbon."], ["Carbon dioxide"]),
    (_GASES, "A", ["Oxygen"], ["Tin", "A. Oxygen\nB. Carbon dioxide\nC. Carbon", "Option (A) tempts.\nThe answer is carbon."]),
    (_GASES, "D", ["The answer is none of the above."], []),
    (_GASES, "Carbon dioxide", ["B", "The answer is (B)."], ["C", "E", "A or B"]),
    (_SUMS, "(b)", ["20 + 6 = 26", "\\boxed{26}"], ["23", "27"]),
    (_SUMS, "1200", ["(c)"], ["(a)"]),
    ("When did the war end?", "1945", ["It ended in 1945. Japan signed on September 2.", "On 2 September 1945, with 3 signatures."],
     ["It ended in 1946. It was still on in 1945.", "It ended in 1945. Actually, it was 1946."]),
    ("How many planets are there?", "8", ["There are eight planets. Pluto was dropped in 2006."], ["There are 9 planets. Neptune is number 8."]),
    ("How many hours are in a week?", "168", ["A day has 24 hours. That makes 168 hours."], []),
]

ALL = [*LOOK_ALIKES, *IN_CONTEXT, *CHOICES, *YES_NO, *NUMBERS, *FORMULAS, *TEXT, *STRUCTURED, *ACCEPTABLE]
CASES = [
    (expected, output, is_right)
    for expected, right, wrong in ALL
    for is_right, outputs in ((True, right), (False, wrong))
    for output in outputs
]
