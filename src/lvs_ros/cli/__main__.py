from lvs_ros.cli.main import main

main()
