"""The ABB YuMi: a Robot Web Services client on the computer, and the RAPID module `InHand.mod` on the controller."""
