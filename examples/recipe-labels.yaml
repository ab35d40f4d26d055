# The published recipe's labels. To use them, replace the zero_shot section of params.yaml.
zero_shot:
  axes:
    organ:
      margin: 0.03  # the winner's cosine must lead by more than this
      unclear_label: ambiguous
      values:
        flower: [a photo of a plant with flowers blooming, a close-up photo of a single flower]
        leaf: ["a photo of a plant with leaves only, no flowers", a close-up photo of a leaf]
    color:
      only: {organ: flower}
      margin: 0.0  # a plain argmax
      values:
        red: [a red flower]
        pink: [a pink flower]
        orange: [a orange flower]
        yellow: [a yellow flower]
        white: [a white flower]
        purple: [a purple flower]
      unclear: [green leaves only]
