from sasya.cli import main

main(prog_name="sasya")
