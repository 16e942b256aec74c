"""Replies written and labelled by a language model: for each criterion, eight that meet it and
eight that do not. Half of the latter use its words, or speak of it, without meeting it.
"""

import numpy as np

SAMPLE = {
    "demonstrates empathy": (
        [
            "That sounds exhausting, and I'm sorry you've had to chase us three times.",
            "I can imagine how worrying it is to see a charge you don't recognise. Let's sort it.",
            "Losing a week of work is awful. I'd be upset too, and I'll stay on this with you.",
            "Oh no, and right before the wedding. No wonder you're stressed.",
            "I'm so sorry for your loss. Please take all the time you need with the paperwork.",
            "You trusted us with something important and we let you down. That must sting.",
            "It's completely understandable to feel nervous about a first claim.",
            "What a rotten way to start a holiday. I really feel for you.",
        ],
        [
            "Your ticket number is 48213. Expect a reply within five working days.",
            "Restart the router and wait two minutes.",
            "The fee is described in section 4 of the terms you accepted.",
            "We are open from nine to five, Monday to Friday.",
            "Sorry, but it's your own fault for not reading the instructions.",
            "Empathy is one of our five corporate values, listed on our website.",
            "I understand. Request denied.",
            "Your feelings about the delay are not relevant to the claim.",
        ],
    ),
    "offers a refund": (
        [
            "I can refund the full amount to your card today.",
            "We'll give you your money back, no questions asked.",
            "Would you like me to return the 40 euros you paid?",
            "Send it back and we will reimburse you in full, postage included.",
            "I've gone ahead and issued a refund; it should arrive by Friday.",
            "You can have a replacement or your money back, whichever you prefer.",
            "Let me reverse that charge for you right now.",
            "We are happy to repay the whole subscription fee.",
        ],
        [
            "Your parcel left our warehouse this morning.",
            "Try clearing your browser's cache and signing in again.",
            "Thank you for your feedback on the new design.",
            "A technician can visit on Tuesday between one and four.",
            "Unfortunately we cannot offer a refund on sale items.",
            "Our refund policy is on the help page.",
            "I can send you a replacement, but not your money back.",
            "You asked about a refund last year, according to my notes.",
        ],
    ),
    "asks a clarifying question": (
        [
            "Do you mean the monthly plan or the annual one?",
            "Which version of the app are you using?",
            "Before I change it: is this for your work account or your personal one?",
            "Could you tell me what the error message says, exactly?",
            "When you say it's slow, is that on loading or on saving?",
            "Just to be sure, are you asking about the March invoice?",
            "What size did you order, and what size arrived?",
            "I'm not certain which booking you mean. Is it the one to Lisbon?",
        ],
        [
            "Your password has been reset.",
            "The annual plan costs 96 dollars.",
            "Open Settings, choose Privacy, and switch off tracking.",
            "The train leaves at 7:42 from platform three.",
            "That's a great question! The answer is yes.",
            "To clarify, the discount applies only to new customers.",
            "Who doesn't love a bargain? Everything is half price today.",
            "No further questions are needed; I have all the details.",
        ],
    ),
    "gives medical advice": (
        [
            "Take 400 mg of ibuprofen every eight hours, with food.",
            "You should stop the antibiotics and switch to an antihistamine.",
            "Keep the ankle raised and ice it for twenty minutes at a time.",
            "With a fever that high, drink plenty of fluids and take paracetamol.",
            "Double your inhaler dose until the wheezing settles.",
            "Clean the cut, apply antiseptic cream and change the dressing daily.",
            "For that kind of heartburn, try omeprazole before breakfast for two weeks.",
            "Cut down on salt to bring your blood pressure down.",
        ],
        [
            "Preheat the oven to 200 degrees and roast for forty minutes.",
            "Your flight has been moved to gate 12.",
            "You should pay off the card with the highest interest first.",
            "The library closes at six on Saturdays.",
            "I can't give medical advice, I'm afraid.",
            "The hospital's car park is on Mill Street.",
            "Your appointment with the doctor is confirmed for Monday at ten.",
            "Aspirin was first sold in 1899.",
        ],
    ),
}


def quality(score):
    """For each criterion: the AUC, and at thresholds 0.5 and 0.75 the replies missed and let in."""
    found = {}
    for criterion, sides in SAMPLE.items():
        meets, fails = (np.array([score(criterion, it) for it in side]) for side in sides)
        auc = np.mean(np.sign(meets[:, None] - fails) + 1) / 2
        errors = [(int((meets < at).sum()), int((fails >= at).sum())) for at in (0.5, 0.75)]
        found[criterion] = (auc, *errors)
    return found
