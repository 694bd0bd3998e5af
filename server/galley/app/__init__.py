"""What every front calls: sessions, questions, review, apply and revert."""
