"""Select training photos under the cap and the floors."""
