from borewise.cli import main

main(prog_name="borewise")
